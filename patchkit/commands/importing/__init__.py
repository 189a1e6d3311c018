"""`import`: diffs from elsewhere become patches in the user's manifest."""
