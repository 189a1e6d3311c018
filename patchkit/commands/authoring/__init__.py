"""Making patches: from live edits, from existing diffs, and from older variants."""
