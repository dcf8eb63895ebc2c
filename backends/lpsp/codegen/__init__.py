"""Turns a graph into move-commands."""
