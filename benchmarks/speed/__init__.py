"""Times whole processes, in turns with the peers."""
