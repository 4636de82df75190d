"""Reading the log: ranges, filters, following, snapshots, and rebuilding state from it."""
