"""All that a recovery log is written from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from recovery.domain.actions import Action
from recovery.domain.assessment import Assessment
from recovery.domain.records import Record
from recovery.domain.runs import Run
from recovery.domain.values import JsonObject


@dataclass(frozen=True)
class Lineage:
    assessments: Sequence[Assessment]  # The original run first.
    records: Mapping[str, Mapping[str, Record]]  # By run and digest.
    entries: Sequence[JsonObject] = ()  # Of the audit log, oldest first.
    erased: Mapping[str, datetime] = field(default_factory=dict)  # When retention erased each run's content.

    @cached_property
    def runs(self) -> list[Run]:
        return [each.run for each in self.assessments]

    @cached_property
    def actions(self) -> list[Action]:
        """Each once, as the last run that knows of it sees it."""
        return list({key: action for each in self.assessments for key, action in each.actions.items()}.values())

    @cached_property
    def _by_type(self) -> dict[tuple[str, str], list[Record]]:
        found = defaultdict(list)
        for run in self.runs:
            for record in sorted(self.records[run.name].values(), key=lambda each: (each.position[:2], each.moment)):
                if record.digest not in run.facts.discarded:
                    found[run.name, record.type].append(record)
        return found

    def of_type(self, run: Run, type: str) -> list[Record]:
        """In journal order, without those that a repair left out."""
        return self._by_type.get((run.name, type), [])

    def openings(self, run: Run) -> list[Record]:
        """The record with which each replacement worker took over, from an earlier worker or an earlier run."""
        started = [run.facts.started] if run.facts.started and run.facts.parent else []
        return list({each.epoch: each for each in (*started, *self.of_type(run, "run.resumed"))}.values())

    def checkpoint_before(self, run: Run, opening: Record) -> Record | None:
        """The one that this worker went on from."""
        named = (each for each in self.of_type(run, "checkpoint") if each["checkpoint"] == opening.get("checkpoint"))
        return next(reversed([each for each in named if each.epoch < opening.epoch]), None)
