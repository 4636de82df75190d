name: a result fans out, two at a time, and the run joins again
definitions:
  jobs:
    Split: {run: split}
    Statement:
      run: statement
      parameters: {ACCOUNT: null}
      triggers: [{status: FinishedOk, command: "$CONSOLE:DISPLAY,[[ACCOUNT]]"}]
    Merge: {run: merge, triggers: [{status: FinishedOk, command: "$CONSOLE:DISPLAY,[[$RESULT(Split,rows)]] rows"}]}
  workflows:
    Day:
      jobs:
        Split: {}
        Statement: {after: Split, for_each: {job: Split, result: accounts, as: ACCOUNT, limit: 2}}
        Merge: {after: Statement}
outcomes: {Split: {result: {rows: 42, accounts: [a, b, c]}}, Statement: {takes: 10m}}
steps:
  - do: {type: workflow.build, workflow: Day}
  - advance: 5m
  - expect: {jobs: {Statement: [Running, Running, Queued], Merge: [DependencyWait]}}
  - advance: 20m
  - expect: {runs: {Day: [Completed]}, messages: [a, b, c, 42 rows]}
