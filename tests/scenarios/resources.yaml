name: a job that needs all of a resource gets it, and is not overtaken
definitions:
  resources: {Db: {capacity: 2}}
  jobs:
    Cards: {run: cards, uses: {Db: 1}}
    Loans: {run: loans, uses: {Db: 1}}
    Reorg: {run: reorg, uses: {Db: all}}
    Fees: {run: fees, uses: {Db: 1}}
outcomes: {Cards: {takes: 5m}, Loans: {takes: 10m}, Reorg: {takes: 10m}}
steps:
  - do: {type: job.submit, job: Cards}
  - do: {type: job.submit, job: Loans}
  - do: {type: job.submit, job: Reorg}
  - do: {type: job.submit, job: Fees}
  - advance: 6m
  - expect: {jobs: {Cards: [FinishedOk], Loans: [Running], Reorg: [Queued], Fees: [Queued]}}
  - advance: 6m
  - expect: {jobs: {Reorg: [Running], Fees: [Queued]}}
  - advance: 10m
  - expect: {jobs: {Fees: [FinishedOk]}}
