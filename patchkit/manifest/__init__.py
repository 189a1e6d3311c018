"""Reading, validating and extending manifests."""
