"""Loading runs for the rules: whole, or just as much of them as some actions depend on."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

import msgspec
from django.utils import timezone
from django.utils.functional import cached_property  # On Python 3.11, functools has one lock for all threads.

from recovery import models
from recovery.domain.actions import Standing
from recovery.domain.assessment import Assessment, assess_runs
from recovery.domain.facts import RunFacts, fold
from recovery.domain.policy import WorkflowPolicy
from recovery.domain.records import PLANS, Record
from recovery.domain.runs import Outage, Run, link_runs
from recovery.domain.scopes import links_to_follow, says_shared
from recovery.models.sending import FEW, Row
from recovery.models.statements import among, chunks, fetch, select, select_each
from recovery.selectors.outages import outages
from recovery.selectors.policy import CurrentPolicy, current_policy, policy_for

_RECORDS = "SELECT data FROM recovery_storedrecord WHERE run_id {}"
_OF_ACTIONS = "SELECT data, '' FROM recovery_storedrecord WHERE run_id {} AND action {}"
_OF_LINKS = "SELECT data, '' FROM recovery_storedrecord WHERE run_id {} AND link {}"
_STEPS = "SELECT name, CAST(run_id AS text) FROM recovery_step WHERE run_id {} AND name {}"
_NOTABLE_OR_NAMED = """id IN (SELECT id FROM recovery_action WHERE run_id {} AND notable
    UNION ALL SELECT id FROM recovery_action WHERE run_id {} AND key {})"""
_SHARING = """SELECT shared.key, run.name FROM recovery_sharedkey AS shared JOIN recovery_run AS run ON run.id = run_id
    WHERE shared.workflow = {} AND shared.key {}"""

_decode_facts = msgspec.json.Decoder(RunFacts).decode


class Lineages:
    """Some runs of one workflow, with all their relatives and every run that shares one of the keys in hand.

    A run in `whole` has all its records here. Any other has its stored facts, and the records that bear on `keys`.
    """

    def __init__(self, workflow: str, *, now: datetime | None = None, policy: CurrentPolicy | None = None) -> None:
        self.workflow = workflow
        self.rows: dict[str, models.Run] = {}
        self.records: dict[str, dict[str, Record]] = defaultdict(dict)
        self.whole: set[str] = set()
        self.keys: set[str] = set()
        self.shared: set[str] = set()
        self._given = now, policy
        self._facts: dict[str, RunFacts] = {}
        self._asked_names: set[str] = set()
        self._asked_keys: set[str] = set()
        self._fetched: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._claimed: dict[str, set[str]] = defaultdict(set)
        self._linked: dict[str, Run] | None = None
        self._read_ahead: tuple[object, list[models.Action]] = None, []  # What was asked, and its answer.
        self.stored_actions: dict[str, dict[str, models.Action]] = {}

    @cached_property
    def now(self) -> datetime:
        """Read on first use, which for a writer is after it has its locks."""
        return self._given[0] or timezone.now()

    @cached_property
    def policy(self) -> CurrentPolicy:
        return policy_for(self.workflow, self._given[1] or current_policy())

    @cached_property
    def outages(self) -> list[Outage]:
        return outages()

    @property
    def rules(self) -> WorkflowPolicy:
        return self.policy.rules.workflow(self.workflow)

    def version(self, name: str) -> int:
        """What a decision names. It grows when the run's evidence moves, and when its policy changes."""
        return self.rows[name].moves + self.policy.revision(self.workflow)

    def include(self, names: Iterable[str]) -> None:
        """Bring in these runs' lineages."""
        wanted = set(names) - self._asked_names
        while wanted:
            self._asked_names |= wanted
            for chunk in chunks(sorted(wanted)):
                for row in self._runs(chunk):
                    self.rows.setdefault(row.name, row)
                    self._linked = None
            # A parent that arrived while this waited for a lock may have given the lineage a new root.
            wanted = {row.root for row in self.rows.values()} - self._asked_names - self.rows.keys()
        self._asked_names |= self.rows.keys()

    def _runs(self, names: list[str], lock: str = "") -> list[models.Run]:
        """A lineage is named after its first ancestor, which may never have been seen."""
        roots = "SELECT root FROM recovery_run WHERE workflow = {} AND name {}"
        roots += " UNION ALL SELECT root FROM recovery_run WHERE workflow = {} AND root {}"
        where = f"workflow = {{}} AND root {among(roots, len(names))} ORDER BY id {lock}"
        return fetch(models.Run, where, self.workflow, self.workflow, names, self.workflow, names)

    def is_behind(self, row: models.Run) -> bool:
        """Whether time or policy has moved on since its derived state was stored."""
        due = row.due_at is not None and row.due_at <= self.now
        return due or row.policy_revision != self.policy.revision(self.workflow)

    def read_whole(self, names: Iterable[str]) -> None:
        roots = {self.rows[name].root for name in names}
        fresh = {row.pk: name for name, row in self.rows.items() if row.root in roots and name not in self.whole}
        self.whole.update(fresh.values())
        for name in fresh.values():
            self._facts.pop(name, None)
            self._linked = None
        for chunk in chunks(pk for pk, name in fresh.items() if self.rows[name].policy_revision >= 0):
            self._take(select(_RECORDS, chunk))

    def _take(self, stored: list[Row]) -> None:
        for data, *_ in stored:
            record = models.StoredRecord.decode(data)
            self.records[record.run].setdefault(record.digest, record)

    def facts(self, name: str) -> RunFacts:
        if name not in self._facts:
            whole = name in self.whole
            records = list(self.records[name].values())
            self._facts[name] = (
                fold(self.workflow, name, records, self.now) if whole else _decode_facts(self.rows[name].facts)
            )
        return self._facts[name]

    def linked(self) -> dict[str, Run]:
        """The runs as they stand, once every lineage that needs it has been read whole."""
        while self._linked is None:
            self.read_whole([name for name, row in self.rows.items() if row.has_files or self.is_behind(row)])
            count = len(self.rows), len(self.whole)
            self.include({parent for name in list(self.rows) if (parent := self.facts(name).parent)})
            if count[0] != len(self.rows):
                continue
            facts = [self.facts(name) for name in self.rows]
            live = any(epoch.live for each in facts for epoch in each.epochs.values())
            runs = link_runs(facts, self.rules, self.now, self.outages if live else ())
            roots = {runs[name].root for name in self.whole}
            self.read_whole([name for name, run in runs.items() if run.root in roots])
            if count[1] == len(self.whole):
                self._linked = runs
        return self._linked

    def assess(self) -> dict[str, Assessment]:
        while self._fetch_what_bears(self.linked()):
            pass
        records = {name: list(self.records[name].values()) for name in self.rows}
        claimed = {name: sorted(self._claimed[name]) for name in self.partial.values()}
        return assess_runs(self.linked(), records, claimed, self._other_actions())

    @property
    def partial(self) -> dict[int, str]:
        return {row.pk: name for name, row in self.rows.items() if name not in self.whole}

    def _fetch_what_bears(self, runs: dict[str, Run]) -> bool:
        """One round of what the keys in hand lead to. True if it brought anything that may lead further."""
        partial, held = self.partial, [record for records in self.records.values() for record in records.values()]
        self.keys.update(record.action for record in held if record.action and record.run not in self.whole)
        unasked = self._unasked_keys(held)
        missing = self._unfetched(runs, [record for record in held if record.action and record.run not in self.whole])
        declared, of_actions, of_links, steps = select_each(
            [
                (_SHARING, self.workflow, unasked),
                (_OF_ACTIONS, partial, missing["action"]),
                (_OF_LINKS, partial, missing["link"]),
                (_STEPS, partial, missing["step"]),
            ]
        )
        self._take(of_actions + of_links)
        for step, pk in steps:
            self._claimed[partial[int(pk)]].add(step)
        shared = {record.action for record in held if says_shared(record)} | {key for key, _ in declared}
        return self._follow_shared_keys(shared, {name for _, name in declared}) or bool(of_actions or of_links)

    def _unasked_keys(self, held: list[Record]) -> set[str]:
        calls = (c.call_id for name in self.whole for seen in self.facts(name).snapshots for c in seen.snapshot.calls)
        unasked = {*self.keys, *calls, *(record.action for record in held)} - self._asked_keys - {""}
        self._asked_keys |= unasked
        return unasked

    def _unfetched(self, runs: dict[str, Run], held: list[Record]) -> dict[str, set[str]]:
        """Of partial runs: the keys in hand, what ties them to others, and their steps and those still pending."""
        names = list(self.partial.values())
        saved = (one for name in names if (one := runs[name].checkpoint))
        steps = {record["step"] for record in held if record.type in PLANS and "step" in record.body}
        steps.update(each["step"] for one in saved for each in one.get("pending_steps", []))
        wanted = {("action", key) for key in self.keys} | {("step", step) for step in steps}
        wanted |= {("link", link) for link in links_to_follow(held, self.rules)}
        missing = defaultdict(set)
        for kind, value in {each for name in names for each in wanted - self._fetched[name]}:
            missing[kind].add(value)
        self._fetched.update(dict.fromkeys(names, wanted))
        return missing

    def _follow_shared_keys(self, found: set[str], names: set[str]) -> bool:
        """Bring in the runs that share a workflow-scoped key with those in hand. True if it has new keys or runs."""
        for chunk in chunks(found - self.shared):
            sharing = models.Action.objects.filter(workflow=self.workflow, key__in=chunk)
            names.update(sharing.values_list("run__name", flat=True))
        new_keys = found - self.keys
        self.shared |= found
        self.keys |= found
        if not names - self.rows.keys():
            return bool(new_keys)
        self.include(names)
        # One of them may have named the key elsewhere while this waited for its lock.
        self._asked_keys -= self.shared
        self.shared.clear()
        return True

    def rows_of_the_keys(self) -> list[models.Action]:
        """The stored actions of partial runs that are in hand, for a writer to change."""
        (asked, rows), self._read_ahead = self._read_ahead, (None, [])
        partial = self.partial
        if asked == (partial, self.keys):
            return rows
        batches = chunks(self.keys) if partial else ()
        return [row for keys in batches for row in fetch(models.Action, "run_id {} AND key {}", partial, keys)]

    def _other_actions(self) -> dict[str, list[Standing]]:
        """Of partial runs, the actions that bear on the verdict and are not in hand."""
        unread = {pk: name for pk, name in self.partial.items() if name not in self.stored_actions}
        self.stored_actions.update({name: {} for name in unread.values()})
        if unread:
            keys = set(self.keys) if len(self.keys) <= FEW else set()
            rows = fetch(models.Action, _NOTABLE_OR_NAMED, unread, unread, keys)
            self._read_ahead = (unread, keys), [row for row in rows if row.key in keys]
            for action in (row for row in rows if row.notable):
                self.stored_actions[unread[action.run_id]][action.key] = action
        return {
            name: [action.standing for key, action in self.stored_actions[name].items() if key not in self.keys]
            for name in self.partial.values()
        }
