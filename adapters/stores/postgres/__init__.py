"""The log in PostgreSQL, with the election of its one writer."""
