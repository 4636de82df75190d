"""A job's life, from its submit to its end or restart. Begin with `gates.py`, and then `phases.py`."""
