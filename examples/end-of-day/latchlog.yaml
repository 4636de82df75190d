timezone: Europe/London
properties: {InterestRate: "3.65"}
calendars:
  Bank: {market: XLON, holidays: closures.csv}
resources:
  Db: {capacity: 2}

x-feed: &feed
  keyed: date
  expected: {by: "20:00", calendar: Bank}
  owner: operations
x-file: &file {directory: inbox, move_to: work, key: '\d{8}', settle: 200ms}

events:
  Cards: {<<: *feed, files: {<<: *file, pattern: cards-*.csv}}
  Loans: {<<: *feed, files: {<<: *file, pattern: loans-*.csv}}
  FxMain: {keyed: date, files: {<<: *file, pattern: fx-main-*.csv}}
  FxSpare: {keyed: date, files: {<<: *file, pattern: fx-spare-*.csv}}
  Cleared:
    description: The clearing house has settled a date's payments, which it does on the next working day
    keyed: date
    files: {<<: *file, pattern: cleared-*.csv}
  Day.Closed: {keyed: date}

jobs:
  Open: {python: "bank:open_day", uses: {Db: 1}}
  LoadCards: {python: "bank:load_cards", wait: {event: Cards, clears: true}, uses: {Db: 1}}
  LoadLoans: {python: "bank:load_loans", wait: {event: Loans, clears: true}, uses: {Db: 1}}
  Rates: {python: "bank:load_rates", wait: {any: [FxMain, FxSpare], clears: true}}
  Settle:
    python: bank:settle
    wait: {event: Cleared, key: "[[$SCHEDULE DATE(-1wd)]]", clears: true}
  Validate: {python: "bank:validate"}
  Convert: {python: "bank:convert"}
  Interest: {python: "bank:interest", env: {RATE: "[[InterestRate]]"}, uses: {Db: 1}}
  Fees:
    python: bank:fees
    frequencies: {name: MonthEnd, calendar: Bank, workday: -1}
  Wages:
    python: bank:wages
    frequencies: {name: Payday, every_weeks: 2, starting: 2025-01-10, calendar: Bank, non_working: before}
  Post: {python: "bank:post", uses: {Db: all}}
  Reconcile: {python: "bank:reconcile", env: {POSTED: "[[$RESULT(Post,total)]]"}}
  Split:
    run: cut -d, -f1 "out/$LATCHLOG_DATE/closing.csv" | sed 's/^/accounts=/' > "$LATCHLOG_RESULT_FILE"
  Statement: {python: "bank:statement", parameters: {ACCOUNT: null}}
  Mail:
    run: cd "out/$LATCHLOG_DATE" && cat statement-*.txt > mailing.txt
  Report: {python: "bank:report", parameters: {KIND: null}, tags: reports}
  Payments: {python: "bank:payments"}
  Pay:
    description: Sends the day's net card spending to the clearing house
    owner: treasury
    parameters: {AMOUNT: "[[$RESULT(Payments,amount)]]"}
    run: echo "$AMOUNT" > "out/$LATCHLOG_DATE/paid.txt"
    approval: {count: 2, by: "treasury-*"}
  Backup:
    run: cp "out/$LATCHLOG_DATE/closing.csv" "out/$LATCHLOG_DATE/closing.bak"
    uses: {Db: all}
  Archive:
    run: mkdir -p archive && tar -czf "archive/$LATCHLOG_DATE.tar.gz" -C out "$LATCHLOG_DATE"
  Close:
    raise: {event: Day.Closed, data: {total: "[[$RESULT(Post,total)]]"}}
  Publish:
    description: Adds each closed date to the warehouse's history, which must stay in date order
    python: bank:publish
    wait: {event: Day.Closed, auto_submit: always, clears: true}
    in_order: true
  CheckDisk: {run: df -P .}

workflows:
  Day:
    owner: operations
    tags: end-of-day
    calendar: Bank
    due: "06:00"
    in_order: true
    jobs:
      Open:
      LoadCards: {after: Open}
      LoadLoans: {after: Open}
      Rates: {after: Open}
      Settle: {after: Open}
      Validate: {after: [LoadCards, LoadLoans]}
      Convert: {after: [Validate, Rates]}
      Interest: {after: Open}
      Fees: {after: Open}
      Wages: {after: Open}
      Post: {after: [Convert, Interest, Fees, Wages]}
      Reconcile: {after: Post}
      Split: {after: Reconcile}
      Statement: {after: Split, for_each: {job: Split, result: accounts, as: ACCOUNT, limit: 2}}
      Mail: {after: Statement}
      Overdrafts: {job: Report, after: Reconcile, parameters: {KIND: overdrafts}}
      Deposits: {job: Report, after: Reconcile, parameters: {KIND: deposits}}
      Backup: {after: Reconcile}
      Payments: {after: [Reconcile, Settle]}
      Pay: {after: Payments, not_before: "23:00"}
      Archive: {after: [Mail, Overdrafts, Deposits, Backup, Pay]}
      Close: {after: Archive}

schedules:
  Evening: {cron: "0 19 * * *", calendar: Bank, build: Day, missed: all}
  Checks: {cron: ["0 18 * * mon-fri", "0 12 * * sat"], submit: CheckDisk}
