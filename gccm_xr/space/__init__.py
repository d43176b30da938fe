"""Rasters and tables behind one protocol: units, coordinates, rings and exclusion."""
