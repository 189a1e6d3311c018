"""Keeps local patches alive in an installed OMP."""

__version__ = "0.2.0"
