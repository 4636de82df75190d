# Written for the first release, which has to read it: use no later key.
timezone: Europe/London
properties: {Region: EU}
calendars:
  Bank: {country: GB}
windows:
  Office: {open: [{days: mon-fri, from: "09:00", until: "17:00"}]}
queues:
  serial: {limit: 1}
events:
  Order:
  Approved:
  Statement:
    files: [{directory: inbox, pattern: "*.csv", settle: 100ms}]
jobs:
  Long: &long
    run: exec sh long.sh
    parameters: {NAME: null}
    max_run_time: 2h
  Ship:
    run: echo "$LATCHLOG_EVENT_COMMENT" >> shipped
    wait: [{event: Order, clears: true}]
  Load:
    run: basename "$LATCHLOG_EVENT_FILE" >> loaded
    queue: serial
    wait: [{event: Statement, auto_submit: always, clears: true}]
  Extract:
    run: echo Extract >> nightly
    retries: {count: 2, delay: 1m}
  Publish:
    run: echo Publish >> nightly
    wait: [Approved]
  SignIn:
    run: echo "$PASSWORD" | tee password
    env: {PASSWORD: "[[Password]]"}
  Command:
    run: echo "$LATCHLOG_JOB_NAME $PPID"
  Function:
    python: functions:print_parent
  RemoteLong: {<<: *long, agent: worker}
  RemoteFunction:
    python: functions:print_parent
    agent: worker
workflows:
  Nightly:
    jobs:
      Extract:
      Publish: {after: Extract}
schedules:
  LeapDay: {cron: "0 3 29 2 *", submit: Command}
streams:
  warehouse: {webhook: "[[WarehouseUrl]]"}
