"""Small real commits of upstream as patches, ported beside git's merge and judged by the type check."""
