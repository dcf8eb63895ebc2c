"""Passes from a graph to an equal graph. None knows a target."""
