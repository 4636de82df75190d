"""The runner's side of its keeper."""
