name: a failed download is no reason to stop
definitions: latchlog.yaml
outcomes: {Screen/sanctions: {exit: 1}}
steps:
  - do: {type: job.submit, job: Screen}
  - advance: 3m
  - expect:
      jobs: {Screen: [FinishedOk]}
      phases: {Screen: {download: Failed, match: FinishedOk, export: FinishedOk}}
---
name: nothing is exported after a failure anywhere in the pipe
definitions: latchlog.yaml
outcomes: {Screen/snapshot: {exit: 1}}
steps:
  - do: {type: job.submit, job: Screen}
  - advance: 3m
  - expect: {jobs: {Screen: [Failed]}, phases: {Screen: {match: Failed, export: Skipped}}}
