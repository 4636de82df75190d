name: a late file is posted to its own date
definitions:
  events: {Txn: {keyed: true}}
  jobs:
    Post:
      run: post
      wait: [{event: Txn, auto_submit: always, clears: true}]
      triggers: [{status: FinishedOk, command: "$CONSOLE:DISPLAY,[[$SCHEDULE DATE]]"}]
steps:
  - do: {type: event.raise, event: Txn, key: 2027-02-25}
  - advance: 1m
  - expect: {messages: ["2027-02-25"]}
---
name: an unrelated calendar does not change working days
start: 2027-03-25T09:00:00Z
definitions:
  calendars: {London: {market: XLON}, NewYork: {market: XNYS}}
  jobs: {Roll: {run: roll, triggers: [{status: FinishedOk, command: "$CONSOLE:DISPLAY,[[$SCHEDULE DATE(+1wd)]]"}]}}
  schedules: {Evening: {cron: "0 20 * * *", calendar: London, submit: Roll}}
steps:
  - advance: 12h
  - expect: {messages: ["2027-03-30"]}
