timezone: Europe/London
targets: {ops: "mailto://ops:[[MailPassword]]@example.com"}
alerts: [ops]
properties: {LedgerDir: /data/ledger}
calendars:
  Bank: {market: XLON, holidays: [2027-12-31], not_holidays: [2027-05-03]}
windows:
  Overnight:
    open: [{days: [mon, tue, wed, thu, fri], from: "22:00", until: "06:00"}]
    except: Freeze
  Freeze: {open: [{dates: [2027-12-24]}]}
agent_groups: {ledger: [ledger-1, ledger-2]}
resources: {Ledger: {capacity: 2}, Tape: 1}
queues:
  payments: {limit: 1, window: Overnight}

events:
  Bank.Statement:
    raise_comment: Statement arrived
    require_clear_comment: true
    expire_after: 20h
    expected: {by: "02:00", calendar: Bank}
    files: [{directory: inbox, pattern: "*.csv", move_to: work, settle: 2s}]
    several_a_day: true
  Ledger.Loaded: {keyed: date}
  Customer.Changed: {keyed: true, private: true}
  Rates.Main:

jobs:
  Load:
    run: ./load.sh "$LATCHLOG_EVENT_FILE" "$REGION"
    parameters: {REGION: EU}
    parameter_types: {REGION: {type: string, minLength: 2}}
    queue: payments
    uses: {Ledger: 1, Tape: all}
    calendar: Bank
    retries: {count: 2, delay: 1m, backoff: 1.5, max_delay: 10m, "on": [75, timeout]}
    timeout: 3h
    shell: [sh, -ec]
    wait:
      - event: Bank.Statement
        auto_submit: always
        clears: true
        clear_comment: Taken by [[$JOB NAME]]
        when: "parameters.REGION == 'EU'"
    raise: [{event: Ledger.Loaded, status: FinishedOk}]
    frequencies:
      - {name: MonthEnd, calendar: Bank, workday: -1}
      - {name: Payday, every_weeks: 2, starting: 2027-01-08}
      - {name: Daily, days: [mon, tue, wed, thu, fri]}
    late_to_start_after: 10m
    planned_end: 1h
    late_to_finish_after: 15m
    max_run_time: 2h
    triggers:
      - {status: exceededMaxRuntime, command: "$JOB:KILL,,,[[$JOB NAME]]"}
      - {exit_description: {operator: Range, value: 4, end: 8}, command: "$CONSOLE:DISPLAY,check the feed"}
      - {expression: "job.exit_code == 3", frequency: MonthEnd, command: {type: job.submit, job: Screen}}
    notify: [ops, {target: ops, output: 30}]
    due: "05:00"
    approval: {count: 2, by: ["treasury-*"]}
    description: Loads the statement
    owner: treasury
    tags: [eod, ledger]
    scope: ["*"]

  Screen:
    in_order: true
    wait: [{any: [Rates.Main, {event: Ledger.Loaded, key: "[[$SCHEDULE DATE(-1d)]]"}]}]
    phases:
      - name: fetch
        tasks: {lists: {download: "https://example.com/list.csv", to: landing/list.csv}}
      - name: match
        execute: regardless
        clear_error: true
        tasks:
          prepare: {run: ./prepare.sh}
          score: {run: ./score.sh, input_from: prepare}
        after: [{run_job: Report, blocking: false}]
  Report: {run: [./report.sh, "[[$SCHEDULE DATE]]"], parameters: {REGION: all}}

profiles:
  offline: {phases: {fetch: false}}
workflows:
  Close:
    due: "06:00"
    in_order: true
    calendar: Bank
    jobs:
      Screen: {}
      Report: {after: [Screen], not_before: "23:00", due: "23:30"}
      Reprint: {job: Report, after: [Screen], for_each: {job: Screen, result: regions, as: REGION, limit: 2}}
    on_completion: ["$CONSOLE:DISPLAY,all clear"]
schedules:
  Nightly: {cron: ["0 22 * * mon-fri", "0 14 * * sat"], build: Close, missed: once, overlap: skip, clock_changes: once}
streams:
  warehouse: {webhook: "https://example.com/hook", secret: "[[HookKey]]", types: ["job.*"]}
