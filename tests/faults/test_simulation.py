import os
import subprocess
import sys
from collections import Counter
from datetime import timedelta
from unittest.mock import AsyncMock, Mock

import pytest

from latchlog.adapters.erasure.eraser import Eraser
from latchlog.engine.cluster.follower import Follower, OwnTasks
from latchlog.engine.cluster.forwarding import Outbox
from latchlog.engine.log import snapshots
from latchlog.engine.model.commands import HoldAgent, IncrementProperty
from latchlog.engine.model.entries import CommandAccepted, EventRaised, PropertySet
from latchlog.engine.rules import clock, decide
from latchlog.engine.rules.definitions import applying
from latchlog.engine.rules.jobs import agents, lifecycle, restarts
from latchlog.engine.rules.scheduling import auto_submit, schedules
from latchlog.engine.runtime import effects, inbox
from latchlog.engine.runtime.commit_loop import CommitLoop
from latchlog.engine.runtime.host import Runtime
from tests.checkout import CHECKOUT
from tests.faults import checkers, storage
from tests.faults.simulation import Run, small_sizes

QUICK_SEEDS = 150
CLUSTER_SEEDS = 80
# A search ends at the first seed that shows the bug. Any change to the rules deals the seeds anew.
SEEDS_TO_FIND_A_BUG = 1_000
# Each takes several steps in the right order, which the generator has to bring about on purpose.
RARE_RULES = ((restarts, "redefine_waiting"), (schedules, "_catch_up_one_date"), (applying, "put_mode_back"))


def checked(seed, *chosen, nodes=1):
    with small_sizes(seed):
        run = Run(seed, nodes).play()
        for checker in chosen:
            checker(run)
    return run


@pytest.mark.parametrize(("nodes", "seeds"), [(1, QUICK_SEEDS), (2, CLUSTER_SEEDS)])
def test_every_checker_holds_through_every_kind_of_fault(monkeypatch, nodes, seeds):
    for module, name in RARE_RULES:
        monkeypatch.setattr(module, name, Mock(wraps=getattr(module, name)))
    seen = Counter()
    for seed in range(seeds):
        try:
            seen.update(checked(seed, *checkers.CHECKERS, nodes=nodes).faults.seen)
        except Exception as error:
            error.add_note(f"Run it again with: python -m tests.faults --nodes {nodes} --first {seed} --seeds 1 --log")
            raise
    assert len(seen) > 20
    assert [fault for fault, count in seen.items() if not count] == []
    assert [name for module, name in RARE_RULES if not getattr(module, name).called] == []
    if nodes > 1:
        assert seen["a takeover"] > seeds
        assert seen["an append by a replaced leader"]


@pytest.mark.parametrize(("nodes", "seeds"), [(1, 12), (2, 4)])
def test_a_seed_gives_the_same_log_in_any_process(nodes, seeds):
    def logs(hash_seed, jobs):
        arguments = [sys.executable, "-m", "tests.faults", f"--nodes={nodes}", f"--seeds={seeds}", "--log"]
        arguments.append(f"--jobs={jobs}")
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        output = subprocess.check_output(arguments, env=environment, cwd=CHECKOUT, text=True)
        return [line for line in output.splitlines() if line.startswith("{")]

    here = b"".join(commit.data for seed in range(seeds) for commit in checked(seed, nodes=nodes).log.commits)
    assert logs("1", jobs=1) == logs("2", jobs=2) == here.decode().splitlines()


def before_each_commit(plant, action):
    commit = CommitLoop._commit

    async def faulty(loop):
        action(loop)
        await commit(loop)

    plant(CommitLoop, "_commit", faulty)


def answer_before_the_commit(plant):
    decide_all = CommitLoop._decide_all

    def faulty(loop, now, taken):
        decide_all(loop, now, taken)
        for item in taken:
            if not isinstance(item.result, Exception):
                item.future.set_result(item.result)

    plant(CommitLoop, "_decide_all", faulty)


def read_without_waiting(plant):
    async def faulty(runtime, view):
        return view(runtime.state)

    plant(Runtime, "read", faulty)


def forget_request_ids(plant):
    plant(decide, "REMEMBERED_FOR", timedelta.min)


def launch_before_the_commit(plant):
    before_each_commit(plant, lambda loop: effects.perform(loop.runtime.state, loop.runner, loop._notifier))


def leave_open_effects_at_a_start(plant):
    plant(effects, "resume", lambda state, runner, notifier: None)


def never_notice_a_stall(plant):
    plant(clock, "check_stall", lambda d, queue: None)


def never_make_a_postponed_auto_submit(plant):
    submit_next = auto_submit.submit_next

    def faulty(d, owner, key):
        if not any(owner in each.postponed for each in d.state.occurrences.values()):
            submit_next(d, owner, key)

    plant(auto_submit, "submit_next", faulty)


def decide_by_something_outside_the_log(plant):
    def hold_a_queue(loop):
        if any(type(entry) in (CommandAccepted, EventRaised) for entry in loop.runtime.decision.entries):
            loop.runtime.state.queues["narrow"].held = True

    before_each_commit(plant, hold_a_queue)


def split_a_raised_event_in_snapshots(plant):
    plant(storage, "decode_state", lambda encoded: snapshots._decode(encoded).state)


def never_alert_on_lateness(plant):
    plant(lifecycle, "alert_late", lambda d, job, how: None)


def log_a_refused_private_command_whole(plant):
    plant(inbox, "fit_to_log", lambda state, command: command)


def keep_the_keys_that_are_erased(plant):
    plant(Eraser, "_destroy_keys", AsyncMock())


def increment_from_the_defined_value(plant):
    def faulty(d, command):
        d.accept(command)
        d.act(PropertySet, command.name, value=str(command.by))

    plant(decide, "_COMMANDS", decide._COMMANDS | {IncrementProperty: faulty})


def forget_an_agents_hold(plant):
    def faulty(d, command):
        agents.set_hold(d, command)
        d.state.held_agents.clear()

    plant(decide, "_COMMANDS", decide._COMMANDS | {HoldAgent: faulty})


def put_a_schedule_back_without_its_hold(plant):
    plant(applying, "put_mode_back", lambda d, name, left: None)


def fail_in_a_rule(plant):
    plant(auto_submit, "submit_next", lambda d, owner, key: 1 / 0)


@pytest.mark.parametrize(
    ("bug", "checker", "complaint"),
    [
        (answer_before_the_commit, checkers.nothing_acknowledged_is_lost, "before it was durable"),
        (answer_before_the_commit, checkers.no_attempt_launches_twice, "launched 2 times"),
        (read_without_waiting, checkers.nothing_is_shown_before_it_is_durable, "a read showed"),
        (forget_request_ids, checkers.a_retried_command_counts_once, "carried out twice"),
        (launch_before_the_commit, checkers.no_effect_comes_before_it_is_durable, "early"),
        (leave_open_effects_at_a_start, checkers.no_effect_is_lost, "not sent|never stopped"),
        (never_notice_a_stall, checkers.no_event_is_stranded_without_an_alert, "stalled with no alert"),
        (never_make_a_postponed_auto_submit, checkers.no_event_is_stranded_without_an_alert, "never submitted"),
        (never_alert_on_lateness, checkers.trouble_is_told_and_approvals_hold, "late with no alert"),
        (decide_by_something_outside_the_log, checkers.replay_agrees, "recorded|not the fold"),
        (split_a_raised_event_in_snapshots, checkers.the_engine_meets_no_fault_of_its_own, "KeyError"),
        (log_a_refused_private_command_whole, checkers.what_is_private_stays_so, "private text"),
        (keep_the_keys_that_are_erased, checkers.what_is_private_stays_so, "outlived the erasure"),
        (increment_from_the_defined_value, checkers.increments_add_up, "increment was lost"),
        (forget_an_agents_hold, checkers.a_held_agent_is_given_no_job, "held agent"),
        (put_a_schedule_back_without_its_hold, checkers.a_stopped_schedule_stays_so, "stopped schedule fired"),
        (fail_in_a_rule, checkers.the_engine_meets_no_fault_of_its_own, "ZeroDivisionError"),
    ],
)
def test_a_planted_bug_is_caught(monkeypatch, bug, checker, complaint):
    bug(monkeypatch.setattr)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(SEEDS_TO_FIND_A_BUG):
            checked(seed, checker)


def launch_the_old_leaders_tasks_again(plant):
    open_launches = effects.open_launches
    plant(effects, "open_launches", lambda state, node: open_launches(state))


def take_over_without_the_last_commits(plant):
    catch_up = Follower.catch_up

    async def faulty(follower):
        if not follower.election.leads:
            await catch_up(follower)

    plant(Follower, "catch_up", faulty)


def abandon_tasks_when_deposed(plant):
    plant(OwnTasks, "tend", AsyncMock())


def acknowledge_reports_without_forwarding_them(plant):
    plant(Outbox, "report", lambda outbox, report, receipt: receipt.done() or receipt.set_result(None))


def read_from_a_standby_that_lags(plant):
    plant(Runtime, "_wait_until_current", AsyncMock())


@pytest.mark.parametrize(
    ("bug", "checker", "complaint"),
    [
        (launch_the_old_leaders_tasks_again, checkers.no_attempt_launches_twice, "launched 2 times"),
        (take_over_without_the_last_commits, checkers.the_engine_meets_no_fault_of_its_own, "does not follow"),
        (abandon_tasks_when_deposed, checkers.no_effect_is_lost, "never"),
        (acknowledge_reports_without_forwarding_them, checkers.no_effect_is_lost, "never logged"),
        (read_from_a_standby_that_lags, checkers.a_standby_shows_all_that_was_durable, "a standby showed"),
    ],
)
def test_a_planted_takeover_bug_is_caught(monkeypatch, bug, checker, complaint):
    bug(monkeypatch.setattr)
    # A node that meets the bug as it starts fails the simulation's own task group.
    with pytest.RaisesGroup(pytest.RaisesExc(AssertionError, match=complaint), allow_unwrapped=True):
        for seed in range(CLUSTER_SEEDS):
            checked(seed, checker, nodes=2)
