"""Python tasks that run in the engine's own process."""
