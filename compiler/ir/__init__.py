"""The IR, and what builds, prints, parses, validates and runs it."""
