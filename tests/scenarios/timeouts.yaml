name: a time-out is retried, after longer and longer delays
definitions:
  jobs: {Load: {run: load, timeout: 10m, retries: {count: 2, delay: 5m, backoff: 2}}}
outcomes: {Load: {takes: 9h}}
steps:
  - do: {type: job.submit, job: Load}
  - advance: 17m
  - expect: {jobs: {Load: [Running]}}
  - advance: 16m
  - expect: {jobs: {Load: [Scheduled]}, alerts: {job_failed: 0}}
  - advance: 15m
  - expect: {jobs: {Load: [Failed]}, alerts: {job_failed: 1}}
