"""Runs a keeper."""

from latchlog.adapters.tasks.keeper.server import main

main()
