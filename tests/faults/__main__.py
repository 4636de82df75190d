"""Runs many seeds: `python -m tests.faults --seeds 10000`. One again, with its log: `--first 17 --seeds 1 --log`."""

import argparse
import sys
import time
import traceback
from collections import Counter
from hashlib import sha256

from tests.faults.checkers import CHECKERS
from tests.faults.simulation import Run, small_sizes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1_000, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--nodes", type=int, default=1, help="how many nodes share the log; 2 brings takeovers")
    parser.add_argument("--log", action="store_true", help="print each run's log")
    options = parser.parse_args()
    began_s, failed, entries, faults, digest = time.process_time(), [], 0, Counter(), sha256()
    for seed in range(options.first, options.first + options.seeds):
        run = Run(seed, options.nodes)
        try:
            with small_sizes(seed):
                run.play()
                for checker in CHECKERS:
                    checker(run)
        except Exception:
            failed.append(seed)
            print(f"seed {seed} failed:", *run.errors[:1], traceback.format_exc(limit=-2), sep="\n", flush=True)
        stored = b"".join(commit.data for commit in run.log.commits)
        if options.log:
            print(stored.decode(), end="")
        digest.update(stored)
        entries += run.log.position
        faults += run.faults.seen
    for fault, count in sorted(faults.items()):
        print(f"{count:>10,}  {fault}")
    print(f"digest of the logs: {digest.hexdigest()}")
    each_ms = 1000 * (time.process_time() - began_s) / max(options.seeds, 1)
    print(f"{options.seeds:,} seeds, {entries:,} entries, {each_ms:.0f} ms of CPU a seed; failed: {failed or 'none'}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
