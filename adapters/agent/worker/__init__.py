"""The agent program, which runs tasks and watches files for a remote engine."""
