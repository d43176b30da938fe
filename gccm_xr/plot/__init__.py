"""Figures as HoloViews objects, styled for Bokeh on screen and for Matplotlib in files."""
