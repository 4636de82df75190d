"""The answers to `why`: what caused something, and what it still waits for."""
