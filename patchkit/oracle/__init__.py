"""Proves behaviour: holds the real `omp`, run against stand-in services, to a reference written in Python."""
