"""Keeps local patches alive in an installed OMP."""

__version__ = "0.1.0"
