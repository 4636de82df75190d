name: a schedule with its own zone has that zone's dates
start: 2027-02-28T12:00:00Z
definitions:
  jobs:
    Open:
      run: open
      frequencies: [{name: Weekdays, days: mon-fri}]
      triggers: [{status: FinishedOk, command: "$CONSOLE:DISPLAY,[[$SCHEDULE DATE]]"}]
  schedules: {Morning: {cron: "0 8 * * mon-fri", timezone: Asia/Tokyo, submit: Open}}
steps:
  - advance: 2d
  - expect: {messages: ["2027-03-01", "2027-03-02"]}
---
name: a slow job neither overlaps itself nor piles up
definitions:
  jobs: {Sync: {run: sync}}
  schedules: {Often: {cron: "*/10 * * * *", submit: Sync}}
outcomes: {Sync: {takes: 25m}}
steps:
  - advance: 55m
  - expect:
      jobs: {Sync: [FinishedOk, Running, Queued]}
      requested: {Sync: ["2027-03-01T09:10:00Z", "2027-03-01T09:20:00Z", "2027-03-01T09:40:00Z"]}
---
name: one failed run does not stop an hourly workflow
definitions:
  jobs: {Poll: {run: poll}}
  workflows: {Feed: {jobs: [Poll]}}
  schedules: {Hourly: {cron: "0 * * * *", build: Feed}}
outcomes: {Poll: {exit: 1}}
steps:
  - advance: 185m
  - expect: {jobs: {Poll: [Failed, Failed, Failed]}}
---
name: catching up picks a time that can still start
definitions:
  jobs: {Poll: {run: poll, latest_start_after: 30m}}
  schedules: {Hourly: {cron: "0 * * * *", submit: Poll}}
steps:
  - advance: 30m
  - down: 215m
  - advance: 5m
  - expect: {requested: {Poll: ["2027-03-01T13:00:00Z"]}, jobs: {Poll: [FinishedOk]}}
---
name: a run missed in an outage takes the event that was valid at its time
definitions:
  events: {Feed: {expire_after: 2h}}
  jobs: {Load: {run: load, wait: [{event: Feed, clears: true}]}}
  schedules: {Daily: {cron: "0 10 * * *", submit: Load}}
steps:
  - do: {type: event.raise, event: Feed}
  - advance: 30m
  - down: 150m
  - advance: 5m
  - expect: {jobs: {Load: [FinishedOk]}}
---
name: missed times are made up once, all or not at all
start: 2027-03-01T09:55:00Z
definitions:
  jobs: {Poll: {run: poll}, Sample: {run: sample}, Ping: {run: ping}}
  schedules:
    Poll: {cron: "*/10 * * * *", submit: Poll}
    Sample: {cron: "*/10 * * * *", submit: Sample, missed: all}
    Ping: {cron: "*/10 * * * *", submit: Ping, missed: skip}
steps:
  - down: 30m
  - expect:
      requested:
        Poll: [2027-03-01T10:00:00Z]
        Sample: [2027-03-01T10:00:00Z, 2027-03-01T10:10:00Z, 2027-03-01T10:20:00Z]
        Ping: []
