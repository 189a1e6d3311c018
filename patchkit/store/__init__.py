"""What patchkit remembers about an install: contents by hash, the operation log, the journal and the lock."""
