# A bank statement dropped in inbox/ is loaded into a ledger, and each load is followed by a report.
queues:
  ledger: {limit: 1}

events:
  Bank.Statement:
    raise_comment: Statement arrived
    files: [{directory: inbox, pattern: "*.csv", move_to: work, settle: 500ms}]
  Ledger.Loaded: {}

jobs:
  Load:
    python: ledger:load
    queue: ledger
    wait: [{event: Bank.Statement, auto_submit: always, clears: true}]
    raise: [Ledger.Loaded]

  Report:
    python: ledger:report
    queue: ledger
    wait: [{event: Ledger.Loaded, auto_submit: always, clears: true}]
