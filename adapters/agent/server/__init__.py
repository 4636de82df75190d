"""The engine's side of remote agents."""
