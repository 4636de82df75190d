"""A workflow's runs: building them, and seeing them to their close."""
