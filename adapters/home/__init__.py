"""The folder that holds an engine's data, and finding the engine that serves one."""
