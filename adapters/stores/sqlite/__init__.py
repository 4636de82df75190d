"""The log and its history index in SQLite files."""
