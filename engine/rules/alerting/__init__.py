"""Alerts and notifications, and the estimates and deadlines that they are judged by."""
