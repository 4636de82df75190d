"""Calendars, cron lines, day rules, windows and time zones."""
