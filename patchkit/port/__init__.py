"""The three-way merge that carries a patch to another release. Nothing here touches the disk."""
