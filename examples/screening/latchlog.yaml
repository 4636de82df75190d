# Customers are screened against two watchlists. If a list can't be downloaded, the last copy of it is used.
properties:
  Publisher: http://127.0.0.1:8741

jobs:
  Screen:
    parameters:
      THRESHOLD: "0.85"        # How alike two names must be, from 0 to 1
      MAX_LIST_AGE_DAYS: "7"   # An older copy is no fallback
    phases:
      # A download replaces its file only once it is whole, so a failure leaves the last good copy.
      - name: download
        tasks:
          sanctions: {download: "[[Publisher]]/sanctions.csv", to: cache/sanctions.csv, timeout: 2m, max_size: 50MB}
          officials: {download: "[[Publisher]]/officials.csv", to: cache/officials.csv, timeout: 2m, max_size: 50MB}

      - name: match
        execute: regardless
        clear_error: true
        tasks:
          snapshot: {python: "screening:snapshot"}
          prepare: {python: "screening:prepare", input_from: snapshot}
          match: {python: "screening:match", input_from: prepare}

      - name: export
        tasks:
          results: {python: "screening:export"}

profiles:
  offline: {phases: {download: false}}
  wide: {parameters: {THRESHOLD: "0.65"}}
