"""What keeps a job or run from going on, and waking it when that ends."""
