"""Users' own views of the log: the class that they write, its checkpoints, and keeping it up to date."""
