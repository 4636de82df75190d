"""The keeper process, which is the parent of tasks and outlives the engine. Start with `server.py`."""
