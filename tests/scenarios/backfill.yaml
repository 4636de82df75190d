name: a backfill keeps to the schedule's days, in order, across a restart
start: 2027-01-04T09:00:00Z
definitions:
  calendars: {Bank: {market: XLON}}
  jobs: {Close: {run: close}}
  workflows: {Day: {jobs: [Close], on_completion: "$CONSOLE:DISPLAY,[[$SCHEDULE DATE]]"}}
  schedules: {Evening: {cron: "0 20 * * *", calendar: Bank, build: Day}}
outcomes: {Close: {takes: 10m}}
steps:
  - do: {type: schedule.backfill, schedule: Evening, first: 2026-12-23, last: 2026-12-30}
  - advance: 15m
  - expect: {runs: {Day: [Completed, Open]}}
  - down: 1m
  - advance: 1h
  - expect: {messages: ["2026-12-23", "2026-12-24", "2026-12-29", "2026-12-30"]}
