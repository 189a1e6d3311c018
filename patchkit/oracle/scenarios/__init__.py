"""The scenarios of the default patches. They hold inputs only: the reference computes what is expected."""
