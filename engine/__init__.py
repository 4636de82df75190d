"""The scheduler itself, which reaches the world only through `ports`."""
