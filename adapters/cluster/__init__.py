"""Joining other nodes on a log in PostgreSQL."""
