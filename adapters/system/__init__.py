"""Small services of the operating system that several adapters need."""
