# Monday 3 May 2027 is a bank holiday, so Friday 30 April ends the month. It is also a payday.
name: a night with its files waits for 23:00, and then for the treasury
definitions: latchlog.yaml
start: 2027-04-30T18:30:00+01:00
outcomes:
  Post: {takes: 2h, result: {total: "3460.00"}}
  Split: {result: {accounts: [A100, A200, A300]}}
  Payments: {result: {amount: "105.00"}}
steps:
  - do: {type: event.raise, event: Cards, key: "20270430"}
  - do: {type: event.raise, event: Loans, key: "20270430"}
  - do: {type: event.raise, event: FxSpare, key: "20270430"}
  - do: {type: event.raise, event: Cleared, key: "20270429"}
  - advance: 4h
  - expect:
      jobs:
        Fees: [FinishedOk]
        Wages: [FinishedOk]
        Statement: [FinishedOk, FinishedOk, FinishedOk]
        Report: [FinishedOk, FinishedOk]
        Pay: [Scheduled]
      alerts: {event_overdue: 0, at_risk: 0}
  - advance: 30m
  - expect: {jobs: {Pay: [ApprovalWait]}}
  - refused: {type: job.start, job: Pay}
---
name: a file that doesn't come is missed, puts the night at risk, and holds up the next working day
definitions: latchlog.yaml
start: 2027-04-30T12:00:00+01:00
outcomes: {Post: {takes: 2h}}
steps:
  # From this the engine learns how long it takes.
  - do: {type: job.submit, job: Post}
  - do: {type: event.raise, event: Loans, key: "20270430"}
  - advance: 8h
  - expect: {jobs: {LoadCards: [EventWait]}, alerts: {event_overdue: 1, at_risk: 0}}
  - advance: 8h1m
  - expect: {alerts: {at_risk: 1, late: 0}}
  - advance: 2h
  - expect: {alerts: {at_risk: 0, late: 1}}
  - advance: 3d14h
  - expect: {runs: {Day: [Open, Open]}, jobs: {Open: [FinishedOk, DependencyWait]}}
---
name: nothing is built on a day that closures.csv lists
definitions: latchlog.yaml
start: 2027-12-29T12:00:00Z
steps:
  - advance: 3d1h
  - expect:
      requested:
        Open: ["2027-12-29T19:00:00Z", "2027-12-31T19:00:00Z"]
        CheckDisk: ["2027-12-29T18:00:00Z", "2027-12-30T18:00:00Z", "2027-12-31T18:00:00Z", "2028-01-01T12:00:00Z"]
---
name: a hold for maintenance ends by itself
definitions: latchlog.yaml
start: 2027-04-29T18:30:00+01:00
steps:
  - do: {type: schedule.hold, schedule: Evening, until: "2027-04-29T21:00:00+01:00"}
  - advance: 2h
  - expect: {runs: {Day: []}}
  - advance: 30m
  - expect: {runs: {Day: [Open]}}
