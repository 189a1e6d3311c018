"""What the opt-in patches must do, as pure functions of the settings and the call."""
