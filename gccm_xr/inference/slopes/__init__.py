"""How much one map changes with another: overall, by level, by scale and by place."""
