"""Every difference between an install and what it should be, each with its owner."""
