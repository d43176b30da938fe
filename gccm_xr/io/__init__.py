"""Reading inputs, and the result store."""
