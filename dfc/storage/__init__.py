"""The files that dfc writes and reads back, and what it may write over."""
