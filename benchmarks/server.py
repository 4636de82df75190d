"""`latchlog serve`, with a trial's commit delay and profiler: `python -m benchmarks.server DELAY_S PROFILE ARGS…`."""

import signal
import sys
from cProfile import Profile

from benchmarks.slow_disk import delay_commits
from latchlog.adapters.cli import main

if __name__ == "__main__":
    delay_s, profile_file, *sys.argv[1:] = sys.argv[1:]
    delay_commits(float(delay_s))
    profiler = Profile()
    # The signal comes once it is serving, which keeps the imports out of the profile.
    signal.signal(signal.SIGUSR1, lambda *_: profiler.enable())
    try:
        main()
    finally:
        if profile_file:
            profiler.dump_stats(profile_file)
