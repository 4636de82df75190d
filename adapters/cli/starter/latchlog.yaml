# Each text file dropped in inbox/ is counted by a job, and that job's success starts another.
# After an edit: latchlog apply latchlog.yaml
timezone: UTC

events:
  File.Arrived:
    files: [{directory: inbox, pattern: "*.txt", move_to: done, settle: 1s}]
  File.Counted: {}

jobs:
  Count:
    run: wc -w "$LATCHLOG_EVENT_FILE"
    wait: [{event: File.Arrived, auto_submit: always, clears: true}]
    raise: [File.Counted]

  Greet:
    run: echo "Hello, $NAME"
    parameters: {NAME: world}

  Summarize:
    run: ls done
    wait: [{event: File.Counted, auto_submit: always, clears: true}]

schedules:
  Morning: {cron: "0 7 * * mon-fri", submit: Greet}
