"""The graph IR, its interpreter, and the passes that know no target."""
