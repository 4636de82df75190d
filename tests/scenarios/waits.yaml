name: either event will do, and the other is left alone
definitions:
  events: {Main: {}, Spare: {}}
  jobs: {Rates: {run: rates, wait: [{any: [{event: Main, clears: true}, {event: Spare, clears: true}]}]}}
steps:
  - do: {type: job.submit, job: Rates}
  - do: {type: event.raise, event: Spare}
  - do: {type: event.raise, event: Main}
  - advance: 5m
  - expect: {jobs: {Rates: [FinishedOk]}, events: {Spare: {status: NotRaised}, Main: {status: Raised}}}
---
name: a date waits for the one before it
definitions:
  jobs: {Roll: {run: roll, in_order: true}}
outcomes: {Roll: {exit: 1}}
steps:
  - do: {type: job.submit, job: Roll, date: 2027-02-25}
  - do: {type: job.submit, job: Roll, date: 2027-02-26}
  - advance: 10m
  - expect: {jobs: {Roll: [Failed, DependencyWait]}}
  - do: {type: job.fix, job: Roll, date: 2027-02-25}
  - expect: {jobs: {Roll: [Fixed, Running]}}
