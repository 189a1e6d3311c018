"""Explains the user's own searches with the reference."""
