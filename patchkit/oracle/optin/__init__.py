"""The suites of the opt-in patches, with their reference and their stand-in services."""
