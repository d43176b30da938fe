"""The direct links among many maps, and their arrows."""
