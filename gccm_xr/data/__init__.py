"""A call's maps: where their units lie, which values are valid, and how to read them."""
