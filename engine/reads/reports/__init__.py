"""Answers that are worked out from a period of the log: a definition's history, and the reports."""
