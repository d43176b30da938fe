"""Intervals, surrogates and verdicts."""
