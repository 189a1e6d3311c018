"""The published releases: fetching them, caching them, and reading them from a clone."""
