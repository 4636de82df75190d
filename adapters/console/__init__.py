"""The web console: static files with no build step."""
