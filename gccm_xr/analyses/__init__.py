"""One file an analysis: Dataset in, Dataset out."""
