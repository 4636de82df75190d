"""The one read service, under Python, HTTP and the command line."""
