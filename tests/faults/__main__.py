"""Runs many seeds: `python -m tests.faults --seeds 10000 --jobs 2`.

One again, with its log: `--first 17 --seeds 1 --log`.
"""

import argparse
import signal
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from hashlib import sha256

from tests.faults.checkers import CHECKERS
from tests.faults.simulation import Run, small_sizes

# A seed takes a fraction of a second. One that takes this much CPU time fails, and shows where it was.
LONGEST_SEED_S = 20


class TooSlow(KeyboardInterrupt):
    """Neither the engine nor asyncio catches an interrupt."""


@dataclass
class Outcome:
    seed: int
    failure: str | None
    log: bytes
    entries: int
    faults: Counter
    cpu_s: float


def play(seed, nodes):
    began_s, run, failure = time.process_time(), Run(seed, nodes), None
    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, LONGEST_SEED_S)
    try:
        with small_sizes(seed):
            run.play()
            for checker in CHECKERS:
                checker(run)
    except (Exception, TooSlow) as error:
        failure = "\n".join([*run.errors[:1], traceback.format_exc(limit=-12 if isinstance(error, TooSlow) else -2)])
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    log = b"".join(commit.data for commit in run.log.commits)
    return Outcome(seed, failure, log, run.log.position, run.faults.seen, time.process_time() - began_s)


def give_up(signal_number, frame):
    raise TooSlow(f"it has taken {LONGEST_SEED_S} s of CPU time")


def outcomes(options):
    """In the order of the seeds, however many processes play them."""
    seeds = range(options.first, options.first + options.seeds)
    play_seed = partial(play, nodes=options.nodes)
    if options.jobs == 1:
        yield from map(play_seed, seeds)
        return
    with ProcessPoolExecutor(options.jobs) as pool:
        yield from pool.map(play_seed, seeds, chunksize=10)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1_000, help="how many seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--nodes", type=int, default=1, help="how many nodes share the log; 2 brings takeovers")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes share the seeds")
    parser.add_argument("--log", action="store_true", help="print each run's log")
    options = parser.parse_args()
    if options.seeds < 1 or options.jobs < 1:
        parser.error("--seeds and --jobs must be at least 1")
    failed, entries, faults, cpu_s, digest = [], 0, Counter(), {}, sha256()
    for outcome in outcomes(options):
        if outcome.failure is not None:
            failed.append(outcome.seed)
            print(f"seed {outcome.seed} failed:\n{outcome.failure}", flush=True)
        if options.log:
            print(outcome.log.decode(), end="")
        digest.update(outcome.log)
        entries += outcome.entries
        faults += outcome.faults
        cpu_s[outcome.seed] = outcome.cpu_s
    for fault, count in sorted(faults.items()):
        print(f"{count:>10,}  {fault}")
    print(f"digest of the logs: {digest.hexdigest()}")
    slowest = max(cpu_s, key=cpu_s.get)
    print(f"slowest: seed {slowest}, with {cpu_s[slowest]:.1f} s of CPU")
    each_ms = 1000 * sum(cpu_s.values()) / options.seeds
    print(f"{options.seeds:,} seeds, {entries:,} entries, {each_ms:.0f} ms of CPU a seed; failed: {failed or 'none'}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
