"""The engine as a long-running service."""
