"""Several engines on one log: one leads, and the others follow it and stand by."""
