"""`upgrade`: moves an install to another release, with the user's patches."""
