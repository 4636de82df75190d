"""Streams of entries out to webhooks and JetStream, and of raises in."""
