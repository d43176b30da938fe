"""Serial, compiled loops on plain arrays."""
