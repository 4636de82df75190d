# Monday 31 May 2027 is a bank holiday, so Friday the 28th ends the month.
name: an ordinary day has no month-end jobs
definitions: latchlog.yaml
start: 2027-05-27T18:59:00+01:00
steps:
  - advance: 10m
  - expect:
      runs: {Close: [Completed]}
      jobs: {Depreciate: [], Suspense: [Skipped], Report: [FinishedOk], Lock: [], Archive: [FinishedOk]}
      messages: [2027-05-27 is closed]
---
name: the last working day waits for that day's approval
definitions: latchlog.yaml
start: 2027-05-28T18:59:00+01:00
steps:
  - do: {type: event.raise, event: Close.Approved, key: 2027-04-30, comment: for April}
  - advance: 10m
  - expect: {runs: {Close: [Open]}, jobs: {Depreciate: [FinishedOk], Lock: [EventWait]}}
  - advance: 3d12h
  - expect: {runs: {Close: [Open]}, jobs: {Lock: [LateToStart]}}
  - refused: {type: event.raise, event: Close.Approved, key: 2027-05-28}
  - do: {type: event.raise, event: Close.Approved, key: 2027-05-28, comment: figures checked}
  - advance: 1m
  - expect:
      runs: {Close: [Completed]}
      messages: [May 2027 awaits approval, May 2027 is still not locked, 2027-05-28 is closed]
---
name: a small difference goes to suspense, and the close goes on
definitions: latchlog.yaml
start: 2027-05-27T18:59:00+01:00
outcomes:
  Reconcile: {exit: 3, description: the bank differs by 12.50}
steps:
  - advance: 10m
  - expect:
      runs: {Close: [Completed]}
      jobs: {Reconcile: [Failed], Suspense: [FinishedOk], Report: [FinishedOk]}
      messages: ["2027-05-27: the bank differs by 12.50", 2027-05-27 is closed]
---
name: a large difference stops the close until an operator deals with it
definitions: latchlog.yaml
start: 2027-05-27T18:59:00+01:00
outcomes:
  Reconcile: {exit: 3}
  Suspense: {exit: 1}
steps:
  - advance: 10m
  - expect: {runs: {Close: [Open]}, jobs: {Suspense: [Failed], Report: [DependencyWait]}}
  - do: {type: job.fix, job: Suspense, comment: posted by hand}
  - advance: 1m
  - expect: {runs: {Close: [Completed]}}
---
name: an extract that hangs is killed
definitions: latchlog.yaml
start: 2027-05-27T18:59:00+01:00
outcomes:
  Extract: {takes: 5h}
steps:
  - advance: 32m
  - expect: {jobs: {Extract: [Failed], Reconcile: [DependencyWait]}}
---
name: a slow report is announced and left to finish
definitions: latchlog.yaml
start: 2027-05-27T18:59:00+01:00
outcomes:
  Report: {takes: 2h}
steps:
  - advance: 1h20m
  - expect: {jobs: {Report: [LateToFinish]}, messages: [The report for 2027-05-27 is late]}
  - advance: 1h
  - expect: {runs: {Close: [Completed]}}
---
name: every working day missed in an outage is closed
definitions: latchlog.yaml
start: 2027-05-27T12:00:00+01:00
steps:
  - down: 5d
  - expect:
      requested: {Extract: ["2027-05-27T18:00:00Z", "2027-05-28T18:00:00Z"], Lock: ["2027-05-28T18:00:00Z"]}
