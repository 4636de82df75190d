"""Events: their queues, and the jobs and runs that wait for them."""
