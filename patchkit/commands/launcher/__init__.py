"""The `omp` in front of the real one: a shell script, and what it calls when the install has changed."""
