"""What a patched OMP must do, as pure functions. Written from the contract, never from the patches."""
