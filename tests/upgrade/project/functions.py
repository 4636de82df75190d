import os

from latchlog import TaskContext


def print_parent(task: TaskContext):
    print(task.job_name, os.getppid())
