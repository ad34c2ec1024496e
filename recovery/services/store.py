"""Appending records, and keeping the derived tables equal to what the rules say. Call it inside a transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from django.db import connection

from recovery import models
from recovery.domain.assessment import Assessment
from recovery.domain.facts import RESHAPING, is_news
from recovery.domain.history import mends, torn_marks
from recovery.domain.holds import why_not_admit
from recovery.domain.records import PLANS, Origin, Own, Record, own_record
from recovery.domain.runs import Run
from recovery.domain.scopes import link_of, says_shared
from recovery.domain.values import JsonObject
from recovery.models.sending import written_together
from recovery.models.statements import chunks, create, select
from recovery.readers.redaction import without_result
from recovery.selectors.lineages import Lineages
from recovery.services.locks import lock_names
from recovery.services.tables import Tables

_STORED = "SELECT run_id, digest FROM recovery_storedrecord WHERE run_id {} AND digest {}"


class Store(Lineages):
    """Lineages that are locked for writing. Nothing is written until `save`."""

    def __init__(self, workflow: str) -> None:
        super().__init__(workflow)
        self.fresh: list[Record] = []
        self.differences: list[str] = []  # What `save` found wrong in runs that should have been up to date.
        self._news: list[Record] = []

    def _runs(self, names: list[str], lock: str = "FOR NO KEY UPDATE") -> list[models.Run]:
        return super()._runs(names, lock if connection.vendor == "postgresql" else "")

    def open(self, records: Sequence[Record], *, in_bulk: bool = False) -> None:
        """Lock all that these records touch, making rows for new runs."""
        parents = {record["parent"] for record in records if _names_a_parent(record)}
        keys = {record.action for record in records if says_shared(record)}
        # A long import would hold every shared lock, and so stall live workers.
        others = () if in_bulk else {r.action or r.run for r in records if r.type in (*PLANS, "run.started")}
        lock_names(self.workflow, parents | keys, others)
        self.create({record.run for record in records}, parents)

    def create(self, names: set[str], relatives: Iterable[str] = ()) -> None:
        self.include({*names, *relatives})
        if missing := sorted(names - self.rows.keys()):
            create([models.Run(workflow=self.workflow, name=name, root=name) for name in missing], unless_there=True)
            self._asked_names.difference_update(missing)
            self.include(missing)

    def unseen(self, records: Iterable[Record]) -> list[Record]:
        """Those that are neither stored nor taken already, each once."""
        self.linked()
        wanted = {(r.run, r.digest): r for r in reversed(list(records)) if r.digest not in self.records[r.run]}
        partial = self.partial
        for chunk in chunks(digest for name, digest in wanted if name not in self.whole):
            for pk, digest in select(_STORED, partial, chunk):
                wanted.pop((partial[pk], digest), None)
        return list(reversed(wanted.values()))

    def take(self, records: Iterable[Record]) -> None:
        """Add records that are `unseen`, reading a lineage whole if they change more than their own actions."""
        runs = self.linked()
        before = {name: _situation(run) for name, run in runs.items()}
        taken = [record for record in records if record.type != Own.WHOLE or self._mends(record)]
        for record in taken if any(run.facts.held for run in runs.values()) else ():
            if record.origin != Origin.CONSOLE and (refusal := why_not_admit(runs, record)):
                raise refusal
        self.read_whole({record.run for record in taken if _reshapes(record)})
        steps: set[str] = set()
        for record in taken:
            self.records[record.run][record.digest] = record
            if is_news(self._facts.get(record.run), record):
                self._news.append(record)
            if record.run in self.whole:
                self._facts.pop(record.run, None)
            else:
                steps |= self._fold_in(record)
        self.fresh += taken
        self._linked = None if taken else self._linked
        self.read_whole([name for name, run in self.linked().items() if before.get(name) != _situation(run)])
        self._touch_steps(steps)

    def retract(self, records: Iterable[Record]) -> None:
        """Take back what was taken only to see what the rules would say. Its run is whole, or it is about an action."""
        for record in records:
            if self.records[record.run].get(record.digest) in self.fresh:
                del self.records[record.run][record.digest]
                self.fresh = [each for each in self.fresh if each.digest != record.digest]
                self._news = [each for each in self._news if each.digest != record.digest]
                if record.run in self.whole:
                    self._facts.pop(record.run, None)
                self._linked = None

    def _fold_in(self, record: Record) -> set[str]:
        """The steps whose claim it may have changed."""
        facts = self.facts(record.run)
        before = facts.checkpoint
        facts.add(record, self.now)
        if facts.checkpoint is not before:
            return set(record.get("completed_steps", [])) ^ set(before.get("completed_steps", []) if before else [])
        if record.type == "step.completed" and not self.rows[record.run].steps.filter(name=record["step"]).exists():
            return {record["step"]}
        return set()

    def _touch_steps(self, steps: set[str]) -> None:
        for chunk in chunks(steps):
            self.keys.update(
                models.Action.objects.filter(run__in=self.partial, step__in=chunk).values_list("key", flat=True)
            )

    def _mends(self, whole: Record) -> bool:
        return any(mends(whole, torn) for torn in torn_marks(self.facts(whole.run)))

    def own(self, run: str, type: str, body: JsonObject) -> Record:
        """A new record of the console's own, to `take`."""
        return own_record(self.workflow, run, type, body, at=self.now, number=self.next_number(run))

    def next_number(self, run: str) -> int:
        self.rows[run].last_number = max(row.last_number for row in self.rows.values()) + 1
        return self.rows[run].last_number

    def save(self) -> dict[str, Assessment]:
        assessments = self.assess()
        self._drop_read_only_results(assessments)
        for name in self._moved(assessments):
            self.rows[name].moves += 1
        with written_together():
            models.StoredRecord.insert([self._stored(record) for record in self.fresh], self.now)
            self.differences = Tables(self, assessments).write(self.fresh)
        self.fresh, self._news = [], []
        return assessments

    def _stored(self, record: Record) -> tuple[int, Record, str]:
        return self.rows[record.run].pk, self.records[record.run][record.digest], link_of(record)

    def _drop_read_only_results(self, assessments: dict[str, Assessment]) -> None:
        """Only the action shows a result's tool, and its plan can arrive after the result has been stored."""
        actions = (action for each in assessments.values() for action in each.actions.values() if action.read_only)
        reads = {(action.run.name, action.key) for action in actions}
        unstored = {(record.run, record.digest) for record in self.fresh}
        for record in [each for name in {name for name, _ in reads} for each in self.records[name].values()]:
            is_read = record.type == "action.completed" and (record.run, record.action) in reads
            if is_read and (bare := without_result(record)) != record:
                self.records[record.run][record.digest] = bare
                if (record.run, record.digest) not in unstored:
                    stored = self.rows[record.run].records.filter(digest=record.digest)
                    stored.update(data=models.StoredRecord.encode(bare))

    def _moved(self, assessments: dict[str, Assessment]) -> set[str]:
        """The runs whose evidence has moved: those in a lineage with news, and those that share a key with news."""
        roots = {assessments[record.run].run.root for record in self._news}
        keys = {record.action for record in self._news} & self.shared
        return {name for name, each in assessments.items() if each.run.root in roots or keys & each.actions.keys()}


def append(records: Sequence[Record], *, in_bulk: bool = False) -> list[Record]:
    """Store the records that are new, and give those back. All are already masked."""
    by_workflow = defaultdict(list)
    for record in records:
        by_workflow[record.workflow].append(record)
    stored = []
    for workflow, each in sorted(by_workflow.items()):
        store = Store(workflow)
        store.open(each, in_bulk=in_bulk)
        store.take(store.unseen(each))
        if store.fresh:
            stored += store.fresh
            store.save()
    return stored


def _names_a_parent(record: Record) -> bool:
    return record.type == "run.started" and "parent" in record.body


def _reshapes(record: Record) -> bool:
    return record.type in RESHAPING or (record.origin == Origin.CONSOLE and not record.action)


def _situation(run: Run) -> tuple[object, ...]:
    """All that a run's actions depend on, besides their own records, its claims and its policy."""
    return run.alive, run.ending and run.ending.state, run.facts.highest_epoch, run.owner
