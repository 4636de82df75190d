"""Hiding secrets in whatever a task says."""
