"""Explains the user's own searches, by asking the installed OMP."""
