# The books are closed every working day. On the last of the month, assets are depreciated too, and the month is
# locked once the controller has approved it.
timezone: Europe/London

calendars:
  Bank: {market: XLON}

events:
  # Keyed by the business date, so that May's approval can't lock June.
  Close.Approved: {keyed: true, require_raise_comment: true}

x-month-end: &month-end {name: MonthEnd, calendar: Bank, workday: -1}

jobs:
  Extract:
    run: python3 close.py extract
    max_run_time: 30m
    triggers:
      - {status: exceededMaxRuntime, command: "$JOB:KILL,,,[[$JOB NAME]]"}

  Depreciate:
    run: python3 close.py depreciate
    frequencies: [*month-end]

  Reconcile:
    run: python3 close.py reconcile
    triggers:
      - {expression: "job.exit_code == 3", command: "$NOTIFY:LOG,W,,[[$SCHEDULE DATE]]: [[$JOB TERMINATION]]"}

  Suspense:
    run: python3 close.py suspense
    parameters: {TOLERANCE: "50.00"}

  Report:
    run: python3 close.py report
    frequencies: [*month-end, {name: Daily, calendar: Bank}]
    planned_end: 1h
    late_to_finish_after: 15m
    triggers:
      - {status: LateToFinish, command: "$NOTIFY:LOG,W,,The report for [[$SCHEDULE DATE]] is late"}
      - {status: FinishedOk, frequency: MonthEnd, command: "$CONSOLE:DISPLAY,[[$SCHEDULE DATE(%B %Y)]] awaits approval"}

  Lock:
    run: python3 close.py lock
    frequencies: [*month-end]
    wait: [{event: Close.Approved, clears: true}]
    late_to_start_after: 3h
    triggers:
      - {status: LateToStart, command: "$NOTIFY:LOG,W,,[[$SCHEDULE DATE(%B %Y)]] is still not locked"}

  Archive:
    run: mkdir -p archive && tar -czf "archive/$LATCHLOG_DATE.tar.gz" -C out "$LATCHLOG_DATE"

workflows:
  Close:
    jobs:
      Extract: {}
      Depreciate: {after: [Extract]}
      # On a day without Depreciate, this follows Extract.
      Reconcile: {after: [Depreciate]}
      Suspense: {after: [{job: Reconcile, outcome: failed}]}
      # After a clean reconciliation, or after a difference that Suspense took.
      Report: {after: [{job: Reconcile, outcome: any}, Suspense]}
      Lock: {after: [Report]}
    on_completion:
      - "$CONSOLE:DISPLAY,[[$SCHEDULE DATE]] is closed"
      - {type: job.submit, job: Archive}

schedules:
  # After an outage, every missed day is closed.
  Evening: {cron: "0 19 * * *", calendar: Bank, build: Close, missed: all}
