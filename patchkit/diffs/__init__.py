"""Parse, place, port and write diffs. Nothing here knows of files on disk or of processes."""
