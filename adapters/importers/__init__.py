"""Turns other schedulers' files into definitions.

Nothing is approximated in silence. A difference in when or whether a job runs leaves the job out, and any other
difference is noted, each with its file and line. What is printed has been through the same checks as `validate`.
"""
