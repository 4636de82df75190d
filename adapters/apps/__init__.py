"""Python functions as jobs.

`app` collects them with the other definitions. `functions` carries their arguments and results to and from JSON, and
`schemas` tells the engine the arguments' types. `code` says where their source is, and imports it for a worker.
"""

# The attribute of a decorated function that holds its `JobFunction`.
JOB_ATTRIBUTE = "__latchlog_job__"
