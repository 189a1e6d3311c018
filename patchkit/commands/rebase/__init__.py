"""`rebase`: ports a patch to another release, by itself where it can, and else through a folder of conflict markers."""
