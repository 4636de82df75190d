"""What runs in a task's own process: Python tasks, their fork server, an App's workers, and downloads."""
