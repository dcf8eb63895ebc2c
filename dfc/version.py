"""The version, apart, so that any module can have it without the whole API."""

__version__ = "0.1.0"
