#!/bin/sh
# Runs the example to its end in a temporary folder, with the `latchlog` on the PATH.
set -eu

for variable in $(env | sed -n 's/^\(LATCHLOG_[A-Z_]*\)=.*/\1/p'); do unset "$variable"; done
example=$(cd "$(dirname "$0")" && pwd)
folder=$(mktemp -d)
engine=
trap 'stop_engine; rm -rf "$folder"' EXIT
trap 'exit 130' INT TERM HUP

stop_engine() {
    [ -n "$engine" ] || return 0
    kill "$engine" 2>/dev/null || true
    wait "$engine" || true
    engine=
}

note() { printf '\n# %s\n' "$*"; }
run() { printf '$ %s\n' "$*"; "$@"; }

wait_until() {
    deadline=$(($(date +%s) + 120))
    until "$@"; do
        if ! kill -0 "$engine" 2>/dev/null || [ "$(date +%s)" -gt "$deadline" ]; then
            echo "Gave up waiting for: $*" >&2
            cat engine.log >&2
            latchlog jobs >&2
            exit 1
        fi
        sleep 0.3
    done
}

all_reported() { [ "$(latchlog jobs --definition Report --status FinishedOk --json | wc -l)" -eq 3 ]; }

cd "$folder"
cp -R "$example/latchlog.yaml" "$example/ledger.py" "$example/samples" .
mkdir inbox

note "Check the definitions and start the engine."
run latchlog validate latchlog.yaml
echo '$ latchlog serve latchlog.yaml --listen 127.0.0.1:0 &'
latchlog serve latchlog.yaml --listen 127.0.0.1:0 >engine.log 2>&1 &
engine=$!
wait_until grep 'is serving' engine.log

note "Three statements arrive. Each is loaded by a job, which raises the event that starts a report."
run cp samples/*.csv inbox/
wait_until all_reported
run latchlog jobs

note "The last report."
run latchlog output "$(latchlog jobs --definition Report --last 1 | awk 'NR == 2 { print $1 }')"

note "The log holds every step. These are the raises and clears, and then all about the first job."
run latchlog log --event Ledger.Loaded --type event.raised --type event.cleared
run latchlog log --job "$(latchlog jobs --limit 1 | awk 'NR == 2 { print $1 }')"

note "Stop the engine and keep nothing but its log. The state is rebuilt from that alone."
latchlog jobs --json >live.json
stop_engine
mkdir rebuilt
run cp .latchlog/log.db* rebuilt/
run latchlog --home rebuilt status
run latchlog --home rebuilt events Bank.Statement
latchlog --home rebuilt jobs --json >rebuilt.json
cmp live.json rebuilt.json
note "The $(($(wc -l <rebuilt.json))) jobs rebuilt from the log are the same as the engine showed."
