"""All that is known about OMP: finding it, its packages, its published releases, Bun and the bundle."""
