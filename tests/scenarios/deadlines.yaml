name: a run is known to be at risk hours before it is late
start: 2027-03-01T19:00:00Z
definitions:
  events: {Feed: {}}
  jobs: {Load: {run: load, wait: [{event: Feed, clears: true}]}, Report: {run: report}}
  workflows: {Night: {due: "06:00", jobs: {Load: {}, Report: {after: Load}}}}
  schedules: {Evening: {cron: "0 20 * * *", build: Night}}
outcomes: {Load: {takes: 1h}, Report: {takes: 2h}}
steps:
  - do: {type: event.raise, event: Feed}
  - advance: 30h
  - expect: {runs: {Night: [Completed, Open]}, alerts: {at_risk: 0, late: 0}}
  - advance: 2h30m
  - expect: {alerts: {at_risk: 1, late: 0}}
  - advance: 3h
  - expect: {alerts: {late: 1}}
---
name: a file that does not come is missed, on working days only
start: 2027-03-05T09:00:00Z
definitions:
  events: {Statement: {keyed: date, expected: {by: "17:00", days: mon-fri}}}
steps:
  - advance: 9h
  - expect: {alerts: {event_overdue: 1}}
  - do: {type: event.raise, event: Statement, key: "20270305"}
  - expect: {alerts: {event_overdue: 0}, events: {Statement/2027-03-05: {status: Raised}}}
  - advance: 2d
  - expect: {alerts: {event_overdue: 0}}
---
name: a load that waits too long is reported, and one that hangs is killed
definitions:
  events: {Feed: {}}
  jobs:
    Load:
      run: load
      wait: [Feed]
      late_to_start_after: 30m
      max_run_time: 2h
      triggers:
        - {status: LateToStart, command: "$NOTIFY:LOG,W,,[[$JOB NAME]] has not started"}
        - {status: exceededMaxRuntime, command: "$JOB:KILL"}
outcomes: {Load: {takes: 9h}}
steps:
  - do: {type: job.submit, job: Load}
  - advance: 30m
  - expect: {jobs: {Load: [LateToStart]}, messages: [Load has not started]}
  - do: {type: event.raise, event: Feed}
  - advance: 119m
  - expect: {jobs: {Load: [Running]}}
  - advance: 1m
  - expect: {jobs: {Load: [Failed]}}
