name: a failure and a late start each raise an alert
definitions:
  events: {Never: {}}
  jobs: {Boom: {run: boom}, Late: {run: late, wait: [Never], late_to_start_after: 5m}}
outcomes: {Boom: {exit: 1}}
steps:
  - do: {type: job.submit, job: Boom}
  - do: {type: job.submit, job: Late}
  - advance: 10m
  - expect: {alerts: {job_failed: 1, late: 1}}
  - do: {type: job.fix, job: Boom}
  - do: {type: event.raise, event: Never}
  - expect: {alerts: {job_failed: 0, late: 0}}
