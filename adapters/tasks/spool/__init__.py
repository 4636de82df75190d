"""The folder that holds tasks' output and the keeper's journal."""
