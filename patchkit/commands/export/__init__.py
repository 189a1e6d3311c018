"""`export`: a patch as one file, for another user or for upstream."""
