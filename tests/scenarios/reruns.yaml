name: a successor waits for a job that joined the run
definitions:
  jobs: {Part: {run: part}, Merge: {run: merge}}
  workflows: {Batch: {jobs: {Part: {}, Merge: {after: Part}}}}
outcomes: {Part: {takes: 10m}}
steps:
  - do: {type: workflow.build, workflow: Batch}
  - advance: 5m
  - do: {type: job.submit, job: Part, workflow: Batch}
  - advance: 5m30s
  - expect: {jobs: {Part: [FinishedOk, Running], Merge: [DependencyWait]}}
---
name: a restart reopens a completed run, and order holds
definitions:
  jobs: {Interest: {run: interest}, Pay: {run: pay}}
  workflows: {Day: {jobs: {Interest: {}, Pay: {after: Interest}}, on_completion: "$CONSOLE:DISPLAY,done"}}
steps:
  - do: {type: workflow.build, workflow: Day}
  - advance: 10m
  - do: {type: job.restart, job: Interest}
  - do: {type: job.restart, job: Pay}
  - expect: {runs: {Day: [Open]}, jobs: {Interest: [Running], Pay: [DependencyWait]}}
  - advance: 10m
  - expect: {runs: {Day: [Completed]}, messages: [done]}
---
name: a day is run again from the middle
definitions:
  jobs: {Load: {run: load}, Rates: {run: rates}, Report: {run: report}, Archive: {run: archive}}
  workflows: {Day: {jobs: {Load: {}, Rates: {after: Load}, Report: {after: Rates}, Archive: {after: Load}}}}
steps:
  - do: {type: workflow.build, workflow: Day}
  - advance: 10m
  - do: {type: job.restart, job: Rates, downstream: true}
  - expect: {jobs: {Load: [FinishedOk], Rates: [Running], Report: [DependencyWait], Archive: [FinishedOk]}}
  - advance: 10m
  - expect: {runs: {Day: [Completed]}}
