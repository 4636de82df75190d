"""The function of the `python-task` workload. Every task imports this module anew, so it imports nothing."""


def do_nothing() -> None:
    pass
