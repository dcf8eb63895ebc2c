"""The `.df` language: from text to a checked graph."""
