"""How many patches survive an upgrade, and whether any lands wrong. docs/performance.md gives the method."""
