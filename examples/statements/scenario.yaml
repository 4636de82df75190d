name: statements that arrive together are each loaded and reported
definitions: latchlog.yaml
steps:
  - do: {type: event.raise, event: Bank.Statement}
  - do: {type: event.raise, event: Bank.Statement}
  - expect: {jobs: {Load: [Running, Queued], Report: []}}
  - advance: 4m
  - expect:
      jobs: {Load: [FinishedOk, FinishedOk], Report: [FinishedOk, FinishedOk]}
      events: {Bank.Statement: {status: NotRaised}, Ledger.Loaded: {status: NotRaised}}
---
name: a statement that fails to load starts no report
definitions: latchlog.yaml
outcomes: {Load: {exit: 1}}
steps:
  - do: {type: event.raise, event: Bank.Statement}
  - advance: 1h
  - expect: {jobs: {Load: [Failed], Report: []}}
