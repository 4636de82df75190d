"""Prometheus metrics. All but the commit timings are worked out when they are scraped."""

from collections import Counter as Tally
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import anyio
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from latchlog.engine.log.feed import Selection
from latchlog.engine.model.errors import Unavailable
from latchlog.engine.model.statuses import Status
from latchlog.engine.reads.live import LiveSource
from latchlog.engine.reads.reports.jobs import Attempts

_COMMIT_BUCKETS_S = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_JOB_BUCKETS_S = (1, 10, 60, 300, 900, 3600, 4 * 3600)
# A scrape spends no longer than this on the log, and the next goes on from there.
LONGEST_CATCH_UP_S = 2


class AttemptMetrics:
    """What each definition's attempts came to since this node started, read from the log at each scrape."""

    def __init__(self, source: LiveSource, registry: CollectorRegistry) -> None:
        self._runtime = source.runtime
        self._attempts = Attempts(source, source.runtime.head.position)
        self._lock = anyio.Lock()
        self._ended = Counter(
            "latchlog_job_attempts", "Attempts that ended", ["definition", "outcome"], registry=registry
        )
        self._durations = Histogram(
            "latchlog_job_duration_seconds",
            "How long the attempts that succeeded took",
            ["definition"],
            buckets=_JOB_BUCKETS_S,
            registry=registry,
        )
        self._last_success = Gauge(
            "latchlog_job_last_success_seconds",
            "When one last succeeded, in Unix time",
            ["definition"],
            registry=registry,
        )

    async def catch_up(self) -> None:
        # A series that began at 1 would hide the first failure from `increase`.
        for name in self._runtime.state.definitions.jobs:
            self._ended.labels(name, "succeeded")
            self._ended.labels(name, "failed")
        with suppress(Unavailable), anyio.move_on_after(LONGEST_CATCH_UP_S):
            async with self._lock:
                async for attempt in self._attempts.ended(Selection()):
                    name = attempt.definition
                    self._ended.labels(name, "succeeded" if attempt.succeeded else "failed").inc()
                    if attempt.succeeded:
                        self._durations.labels(name).observe(attempt.seconds or 0)
                        self._last_success.labels(name).set(attempt.ended_at.timestamp())


class Metrics(Collector):
    """All that `/metrics` shows, in its `registry`."""

    def __init__(self, source: LiveSource, consumers: dict[object, tuple[str, int]]) -> None:
        self._runtime = runtime = source.runtime
        self.registry = registry = CollectorRegistry()
        self.attempts = AttemptMetrics(source, registry)
        # For each open stream, its consumer's name and the position it has been sent.
        self.consumers = consumers
        self.errors = Counter("latchlog_http_errors", "Requests answered with an error", ["status"], registry=registry)
        commits = Histogram(
            "latchlog_commit_seconds", "Time to make a commit durable", buckets=_COMMIT_BUCKETS_S, registry=registry
        )
        observe: Callable[[float], None] = commits.observe
        runtime.on_commit = lambda seconds, entries: observe(seconds)
        ProcessCollector(registry=registry)
        registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        runtime = self._runtime
        state, position = runtime.state, runtime.head.position
        for name, meaning, value in (
            (
                "healthy",
                "1 while commands are accepted, or a standby follows the log",
                runtime.is_readable,
            ),
            ("leader", "1 on the node that writes the log", runtime.leads),
            ("paused", "1 while the engine is paused", state.paused),
            ("log_position", "The position of the last durable entry", position),
            ("live_events", "Events that are Pending or Raised", state.live_events),
            ("open_runs", "Workflow runs that are open", len(state.runs)),
            ("open_alerts", "Alerts that are open", len(state.alerts)),
            ("open_streams", "Streams being read", len(self.consumers)),
        ):
            yield GaugeMetricFamily(f"latchlog_{name}", meaning, float(value))
        statuses = Tally(job.status for job in state.jobs.values())
        yield _by("status", "jobs", "Unfinished jobs, and those of open runs", {s.value: statuses[s] for s in Status})
        by_definition = GaugeMetricFamily(
            "latchlog_definition_jobs", "The same, for each definition", labels=["definition", "status"]
        )
        for labels, count in Tally((job.definition, job.status.value) for job in state.jobs.values()).items():
            by_definition.add_metric(labels, count)
        yield by_definition
        events, queues = state.events.items(), state.queues.items()
        pending = {name: sum(map(len, event.pending.values())) for name, event in events}
        yield _by("event", "events_pending", "Pending events", pending)
        yield _by("event", "events_raised", "Raised events", {name: len(event.raised) for name, event in events})
        yield _by("queue", "queue_queued", "Jobs waiting for a slot", {name: queue.queued for name, queue in queues})
        yield _by("queue", "queue_active", "Slots in use", {name: queue.active for name, queue in queues})
        yield _by("queue", "queue_limit", "Slots", {name: queue.spec.limit for name, queue in queues})
        # Of one consumer's streams, the slowest comes last and so stands.
        lags = {name: position - sent for name, sent in sorted(self.consumers.values(), reverse=True)}
        yield _by("consumer", "consumer_lag_entries", "Entries not yet sent to a consumer", lags)


def _by(label: str, name: str, meaning: str, values: Mapping[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"latchlog_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
