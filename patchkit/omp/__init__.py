"""All that patchkit knows about OMP: its installs, its releases, and how to run it."""
