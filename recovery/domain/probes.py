"""Fact probes: which of a checkpoint's facts the console reads for itself, and what it last saw."""

from dataclasses import dataclass
from functools import cached_property

from recovery.domain.facts import probe_subject
from recovery.domain.policy import Probe
from recovery.domain.records import Own, Record
from recovery.domain.runs import Run
from recovery.domain.values import digest


@dataclass(frozen=True)
class ProbedFact:
    run: Run
    name: str
    probe: Probe
    match: str  # The part of the name that the probe's * stands for.

    @cached_property
    def basis(self) -> str:
        """A read counts only for the checkpoint and the probe that it was made for."""
        saved = self.run.checkpoint
        return digest([saved and saved.digest, self.probe.destination, self.probe.read])[:32]

    @cached_property
    def fact(self) -> Record | None:
        return self._newest("fact.observed")

    @cached_property
    def failure(self) -> Record | None:
        """Unless a later read worked. It hides no fact, so an error cannot soften a changed value."""
        failure = self._newest(Own.PROBE_FAILED)
        return failure if failure and not (self.fact and self.fact.number > failure.number) else None

    @property
    def last(self) -> Record | None:
        return self.failure or self.fact

    @property
    def trouble(self) -> str | None:
        if not self.failure:
            return None
        return f"{self.name} could not be read from {self.probe.destination}: {self.failure['error']}"

    @property
    def placeholders(self) -> dict[str, str]:
        return {"workflow": self.run.facts.workflow, "run": self.run.name, "name": self.name, "match": self.match}

    def _newest(self, type: str) -> Record | None:
        reads = [each for each in self.run.observations(probe_subject(type, self.name)) if each["basis"] == self.basis]
        return reads[-1] if reads else None


def probed_fact(run: Run, name: str) -> ProbedFact | None:
    found = run.policy.probe(name)
    return ProbedFact(run, name, *found) if found else None


def probed_facts(run: Run) -> list[ProbedFact]:
    if not (run.policy.probes and run.checkpoint):
        return []
    names = dict.fromkeys(item["name"] for field in ("evidence", "verify") for item in run.checkpoint.get(field, []))
    return [probed for name in names if (probed := probed_fact(run, name))]
