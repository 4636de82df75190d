"""Running jobs' tasks on this machine, and keeping their output.

`runner.py` is the way in. It runs a launch `inline`, or has the `client` send it to the `keeper`, a process that starts
commands and the `programs`. What they print goes through `masking` into the `spool`, and `tracker.py` reports each end.
"""
