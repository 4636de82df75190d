"""One module for each workload. It sets `WORKLOAD`, and its file name is the name on the command line."""
