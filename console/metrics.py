"""Prometheus metrics. All are read from the store, so any web process reports the whole console."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from django.db import Error as DatabaseError
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from recovery.domain.lookups import Finding
from recovery.selectors import vitals
from recovery.selectors.destinations import count_paused
from recovery.selectors.sealed_log import log_status
from recovery.services.counters import save_counts

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


@dataclass
class _Collected(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def exposition(*, broker_up: bool) -> bytes:
    now = timezone.now()
    try:
        save_counts()
        stored = [*_queues(now), *_totals(), *_background_work(now), *_sealing()]
    except DatabaseError:
        stored = []
    reached = [
        GaugeMetricFamily("recovery_database_up", "Whether this process can use the database.", int(bool(stored))),
        GaugeMetricFamily("recovery_broker_up", "Whether this process can reach the broker.", int(broker_up)),
    ]
    return generate_latest(_Collected([*reached, *stored]))


def _queues(now: datetime) -> Iterator[Metric]:
    depth = GaugeMetricFamily("recovery_queue_depth", "Items that wait in a queue.", labels=["queue"])
    age = GaugeMetricFamily("recovery_queue_oldest_age_seconds", "How long the oldest has waited.", labels=["queue"])
    for name, (count, oldest) in vitals.backlogs(now).items():
        depth.add_metric([name], count)
        age.add_metric([name], max((now - oldest).total_seconds(), 0) if oldest else 0)
    yield from (depth, age)


def _totals() -> Iterator[Metric]:
    totals = vitals.totals()
    lookups = CounterMetricFamily("recovery_lookups", "Look-ups, by the destination's answer.", labels=["answer"])
    for answer in Finding:
        lookups.add_metric([answer.value], totals.get(f"{vitals.LOOKUPS} {answer.value}", 0))
    yield lookups
    counts = accumulate(totals.get(f"{vitals.PERMITS} {bound}", 0) for bound in vitals.PERMIT_BUCKETS)
    yield HistogramMetricFamily(
        "recovery_permit_duration_seconds",
        "How long the console took to answer a request for a permit.",
        buckets=list(zip(map(floatToGoString, vitals.PERMIT_BUCKETS), counts, strict=True)),
        sum_value=totals.get(vitals.PERMIT_MICROSECONDS, 0) / 1e6,
    )


def _background_work(now: datetime) -> Iterator[Metric]:
    swept_at = vitals.last_sweep()
    age = (now - swept_at).total_seconds() if swept_at else float("inf")
    yield GaugeMetricFamily("recovery_last_sweep_age_seconds", "Since a worker last began a sweep.", age)
    yield GaugeMetricFamily("recovery_destinations_paused", "Destinations that are not being asked.", count_paused())


def _sealing() -> Iterator[Metric]:
    log = log_status()
    lag = log.lag.total_seconds()
    yield GaugeMetricFamily("recovery_sealing_lag_seconds", "The age of the oldest audit entry not yet sealed.", lag)
    yield GaugeMetricFamily(
        "recovery_audit_log_forked", "Whether the log disagrees with its head.", int(bool(log.fork))
    )
