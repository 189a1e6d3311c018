"""The pipeline behind every command that writes: snapshot, plan, execute."""
