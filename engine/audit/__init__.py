"""Checks of a log: its hash chain, its decisions, and what other definitions would have done."""
