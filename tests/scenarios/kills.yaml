name: a clean-up phase runs after a kill
definitions:
  jobs:
    Load:
      phases:
        - {name: work, tasks: {w: {run: work}}}
        - {name: tidy, execute: regardless, tasks: {t: {run: tidy}}}
outcomes: {Load/w: {takes: 9h}}
steps:
  - do: {type: job.submit, job: Load}
  - do: {type: job.kill, job: Load}
  - advance: 5m
  - expect: {jobs: {Load: [Failed]}, phases: {Load: {tidy: FinishedOk}}}
