"""How many patches survive an upgrade, and whether any lands wrong. docs/porting.md gives the method."""
