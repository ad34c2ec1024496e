"""Which observations count for the resume test, and what a checkpoint expects them to show."""

from dataclasses import dataclass

from recovery.domain.checkpoints import Checkpoint
from recovery.domain.facts import fact_subject, subject
from recovery.domain.probes import probed_fact
from recovery.domain.records import Record
from recovery.domain.runs import Run
from recovery.domain.times import is_future_dated
from recovery.domain.values import Json, as_text, same


@dataclass(frozen=True)
class Expectation:
    """An `evidence` version, which compares as text, or a `verify` rule, which compares as JSON."""

    name: str
    value: Json
    is_version: bool

    def is_met_by(self, observed: Json) -> bool:
        if self.is_version:
            return self.value is None or as_text(observed) == self.value
        return same(observed, self.value)


def expectations(checkpoint: Checkpoint | None) -> list[Expectation]:
    if not checkpoint:
        return []
    versions = [Expectation(item["name"], item.get("version"), True) for item in checkpoint.get("evidence", [])]
    return versions + [Expectation(rule["name"], rule["equals"], False) for rule in checkpoint.get("verify", [])]


def is_current(run: Run, observation: Record) -> bool:
    """Whether it may clear a check. A stale or future-dated one can only block."""
    probed = probed_fact(run, observation["name"]) if observation.type == "fact.observed" else None
    if probed and probed.failure and observation.at <= probed.failure.at:
        return False
    fresh = run.now < observation.at + run.policy.observation_max_age
    return fresh and not is_future_dated(observation.at, run.now)


def facts_since(run: Run, name: str) -> list[Record]:
    """What the probe read, and whatever was reported since. Without a probe, the newest since the checkpoint."""
    reported = [fact for fact in _newest(run, fact_subject(name)) if run.checkpoint and fact.at >= run.checkpoint.at]
    read = probed.fact if (probed := probed_fact(run, name)) else None
    return [read, *(fact for fact in reported if fact.at >= read.at)] if read else reported


def environments(run: Run) -> list[Record]:
    max_age = run.policy.observation_max_age
    return [each for each in _newest(run, "environment.reported") if run.is_newer(each) and run.now < each.at + max_age]


def _newest(run: Run, about: str) -> list[Record]:
    return [*run.observations(about), *(record for record in run.facts.ahead if subject(record) == about)]
