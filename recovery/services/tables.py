"""Writing what the rules derive into the tables behind the queues. No rule lives here."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Model

from recovery import models
from recovery.domain.actions import Action, Outcome
from recovery.domain.assessment import Assessment
from recovery.domain.records import Own, Record
from recovery.domain.runs import State
from recovery.domain.scopes import reported_steps, says_shared
from recovery.domain.terms import action_terms, run_terms
from recovery.domain.times import END_OF_TIME
from recovery.models import Event
from recovery.models.statements import chunks, create, execute, fetch, insert, update
from recovery.selectors.lineages import Lineages
from recovery.services.columns import action_values, run_values
from recovery.services.errands import schedule_lookups, schedule_probes
from recovery.services.events import Happening, announce
from recovery.services.tallies import Tallies


class Tables:
    def __init__(self, lineages: Lineages, assessments: dict[str, Assessment]) -> None:
        self.lineages = lineages
        self.assessments = assessments
        self.rows = lineages.rows
        self.names = {row.pk: name for name, row in self.rows.items()}
        self.current = {name for name, row in self.rows.items() if not lineages.is_behind(row)}
        self.whole = [pk for pk, name in self.names.items() if name in lineages.whole]
        self.stored_whole = [pk for pk in self.whole if self.rows[self.names[pk]].policy_revision >= 0]
        self.differences: list[str] = []
        self.happenings: list[Happening] = []
        self.tallies = Tallies()
        self.terms: list[tuple[str, int, int, bool]] = []

    def write(self, fresh: Sequence[Record]) -> list[str]:
        """Gives what had to change in runs that were not behind."""
        self._write_actions()
        self._write_steps()
        self._write_shared_keys(fresh)
        self._write_runs()
        models.Term.insert(self.terms)
        create(self.tallies.rows(), unless_there=True)  # Their ids are not needed.
        for record in (each for each in fresh if each.type == Own.GRANT_ISSUED):
            detail = {field: record[field] for field in ("grant", "kind", "expires_at")}
            self.happenings.append(Happening(Event.GRANT_ISSUED, self.rows[record.run], detail=detail))
        announce(self.happenings)
        return self.differences

    def _note(self, name: str, words: str) -> None:
        if name in self.current:
            self.differences.append(f"{self.rows[name]}: {words}")

    def _assign(self, name: str, subject: str, row: Model, values: dict[str, Any]) -> set[str]:
        """Set the row's fields, and give those that changed."""
        changed = {field for field, value in values.items() if getattr(row, field) != value}
        # An outage puts deadlines off, and coming due early does no harm.
        early = "due_at" in changed and (was := row.__dict__["due_at"]) and was < (values["due_at"] or END_OF_TIME)
        put_off = changed & ({"due_at", "probe_times"} if early else {"probe_times"})
        # `rebuild` compares the terms themselves, and not what they were made from.
        if wrong := changed - {"terms_basis"} - (put_off if put_off and self.lineages.outages else set()):
            self._note(name, f"{subject} had another {', '.join(sorted(wrong))}")
        for field in changed:
            setattr(row, field, values[field])
        return changed

    def _stored_actions(self) -> dict[tuple[str, str], models.Action]:
        rows = [row for chunk in chunks(self.stored_whole) for row in fetch(models.Action, "run_id {}", chunk)]
        rows += self.lineages.rows_of_the_keys()
        return {(self.names[row.run_id], row.key): row for row in rows}

    def _write_actions(self) -> None:
        stored = self._stored_actions()
        changes: list[tuple[models.Action, Action, set[str]]] = []
        for name, assessment in self.assessments.items():
            for key, action in assessment.actions.items():
                values = action_values(action, self.lineages)
                row = stored.pop((name, key), None) or models.Action(run_id=self.rows[name].pk, key=key)
                if row.in_doubt and row.outcome == Outcome.UNKNOWN:
                    self.tallies.settled(action, row.since)
                if changed := self._assign(name, f"action {key}", row, values):
                    changes.append((row, action, changed))
                    self._note_news(row, action, changed)
        for name, key in stored:
            self._note(name, f"action {key} should not be there")
        for chunk in chunks(row.pk for row in stored.values()):
            models.Action.objects.filter(pk__in=chunk).delete()
        known = {row.pk for row, _, _ in changes if row.pk}
        create([row for row, _, _ in changes if not row.pk])
        updated = [(row, fields) for row, _, fields in changes if row.pk in known]
        update([row for row, _ in updated], {field for _, fields in updated for field in fields})
        if to_ask := [(row, action) for row, action, fields in changes if "lookup_basis" in fields]:
            schedule_lookups(to_ask, self.lineages.policy)
        self._write_receipts([row for row, _, fields in changes if "receipt_ids" in fields], known)
        for row, action, _ in (change for change in changes if "terms_basis" in change[2]):
            self.terms += [(term, row.run_id, row.pk, private) for term, private in action_terms(action).items()]

    def _note_news(self, row: models.Action, action: Action, changed: set[str]) -> None:
        for column, queue in (("in_doubt", "outcome_unknown"), ("awaits_approver", "approvals")):
            if column in changed and getattr(row, column):
                self.happenings.append(Happening(Event.ITEM_QUEUED, self.rows[action.run.name], row, {"queue": queue}))
        if changed & {"in_doubt", "awaits_approver"} and not (row.in_doubt or row.awaits_approver):
            _release(row, changed)
        if "approval_until" in changed:
            row.remind_at = action.running_approval.remind_at if action.running_approval else None
            changed.add("remind_at")

    def _write_receipts(self, changed: list[models.Action], known: set[int]) -> None:
        for chunk in chunks(row.pk for row in changed if row.pk in known):
            execute("DELETE FROM recovery_heldreceipt WHERE action_id {}", chunk)
        held = []
        for row in changed:
            destination, *ids = row.receipt_ids.split("\n")
            held += [(row.pk, destination, id) for id in ids]
        insert(models.HeldReceipt, ("action_id", "destination", "receipt"), held)

    def _write_steps(self) -> None:
        wanted = {
            (self.rows[name].pk, step)
            for name, assessment in self.assessments.items()
            for step in reported_steps(assessment.run, self.lineages.records[name].values())
        }
        for chunk in chunks(self.stored_whole):
            for pk, run, step in models.Step.objects.filter(run__in=chunk).values_list("pk", "run", "name"):
                if (run, step) not in wanted:
                    self._note(self.names[run], f"step {step} should not be there")
                    models.Step.objects.filter(pk=pk).delete()
                wanted.discard((run, step))
        for run, step in wanted:
            self._note(self.names[run], f"step {step} was missing")
        insert(models.Step, ("run_id", "name"), wanted, unless_there=True)

    def _write_shared_keys(self, fresh: Sequence[Record]) -> None:
        held = (record for name in self.lineages.whole for record in self.lineages.records[name].values())
        declared = {(self.rows[record.run].pk, record.action) for record in (*held, *fresh) if says_shared(record)}
        keys = ((self.lineages.workflow, key, run) for run, key in declared)
        insert(models.SharedKey, ("workflow", "key", "run_id"), keys, unless_there=True)

    def _write_runs(self) -> None:
        fields = {"moves", "last_number"}
        for name, assessment in self.assessments.items():
            row = self.rows[name]
            was_granted = row.state == State.RESUMING
            changed = self._assign(name, "the run", row, run_values(assessment, self.lineages))
            if "stuck" in changed and row.stuck and not was_granted:
                self.tallies.interrupted(row.workflow, min(row.since, self.lineages.now))
            if "state" in changed and row.state in (State.RUNNING, State.COMPLETED, State.CLOSED):
                _release(row, changed)
            if "terms_basis" in changed:
                self.terms += [(term, row.pk, 0, False) for term in run_terms(assessment.run)]
            fields |= changed
            if "probe_times" in changed:
                schedule_probes(row, self.lineages)
            if row.stuck and ("stuck" in changed or ("blockers" in changed and not row.blockers)):
                detail = {"queue": "stuck_runs", "verdict": assessment.verdict.word}
                self.happenings.append(Happening(Event.ITEM_QUEUED, row, detail=detail))
        update(list(self.rows.values()), fields)


def _release(row: models.Run | models.Action, changed: set[str]) -> None:
    """Its work is done. If it is queued again, nobody should think that it is in hand."""
    if row.assignee_id:
        row.assignee = None
        changed.add("assignee")
