"""An event-driven job scheduler whose only truth is an append-only log."""
