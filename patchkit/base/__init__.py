"""What every layer shares: trees, hashing, durable writes, folders, errors and progress."""
