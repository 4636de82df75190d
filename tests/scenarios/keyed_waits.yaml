name: a key that lacks its event does not hold up one that has it
definitions:
  events: {Order: {keyed: true}, Slot: {}}
  jobs: {Ship: {run: ship, wait: [{event: Order, clears: true}, {event: Slot, clears: true}]}}
steps:
  - do: {type: job.submit, job: Ship, key: A}
  - do: {type: job.submit, job: Ship, key: B}
  - do: {type: event.raise, event: Slot}
  - do: {type: event.raise, event: Order, key: B}
  - advance: 5m
  - expect: {jobs: {Ship: [EventWait, FinishedOk]}}
