"""The types that every layer shares: commands, definitions, entries, records and views."""
