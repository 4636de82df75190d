"""Running jobs' tasks on this machine, and keeping their output."""
