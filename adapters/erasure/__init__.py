"""Giving private events to the jobs that took them, and erasing them."""
