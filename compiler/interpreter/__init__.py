"""Runs graphs on numbers: the answers that every back end must match."""
