"""Runs sessions: a cipher in the interpreter, and an image on a simulator or a board."""
