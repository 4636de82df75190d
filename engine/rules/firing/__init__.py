"""Commands that the engine fires: triggers, their conditions, and the bounds on what they may do."""
