"""Putting definitions in force, and the properties that are set over them."""
