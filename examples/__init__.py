"""Ciphers written in `.df`, installed with dfc."""
