"""Finding an installed OMP, and the kinds of install that there are."""
