"""Audits and copies of a log that involve files: exports, backups, archives and restores."""
