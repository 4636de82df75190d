"""Running jobs on other machines. `server` is the engine's side and `worker` the agent's."""
