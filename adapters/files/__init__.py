"""Turning the files that arrive in folders into events."""
