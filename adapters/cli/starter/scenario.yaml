# latchlog simulate scenario.yaml runs this on a virtual clock, where each task takes a minute.
name: each file is counted, then summarized
definitions: latchlog.yaml
steps:
  - do: {type: event.raise, event: File.Arrived}
  - expect: {jobs: {Count: [Running], Summarize: []}}
  - advance: 2m
  - expect: {jobs: {Count: [FinishedOk], Summarize: [FinishedOk]}}
  - advance: 1d
  - expect: {jobs: {Greet: [FinishedOk]}}
