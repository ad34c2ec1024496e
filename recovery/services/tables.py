"""Writing what the rules derive into the tables behind the queues. No rule lives here."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import msgspec
from django.db.models import Model

from recovery import models
from recovery.destinations import can_look_up
from recovery.domain.actions import Action, Outcome
from recovery.domain.asking import Inquiry, first_time, inquiry_for
from recovery.domain.assessment import Assessment, is_doubt, is_stuck
from recovery.domain.claims import offered_grant, resumes_itself
from recovery.domain.facts import RunFacts
from recovery.domain.probing import probe_times
from recovery.domain.receipts import ids_in
from recovery.domain.records import Own, Record
from recovery.domain.report import argument_summary
from recovery.domain.resume_test import next_change
from recovery.domain.runs import State
from recovery.domain.scopes import reported_steps, says_shared
from recovery.domain.terms import action_terms, terms_basis, terms_of
from recovery.domain.times import END_OF_TIME, earliest, format_time, parse_time
from recovery.domain.trial_policy import is_trial
from recovery.models import Event
from recovery.models.statements import chunks, create, fetch, insert, update
from recovery.selectors.lineages import Lineages
from recovery.selectors.policy import CurrentPolicy
from recovery.services.events import Happening, announce
from recovery.services.tallies import Tallies
from recovery.services.waking import wake

MAX_RECEIPT_IDS = 24
BATCH = 500
FEW_RUNS = 5


def _encode_facts(facts: RunFacts) -> str:
    """Sorted, so that the same facts give the same text whatever order the records came in."""
    return msgspec.json.encode(msgspec.to_builtins(facts, str_keys=True, order="sorted")).decode()


def inquiry_of(action: Action, policy: CurrentPolicy) -> Inquiry | None:
    """What to ask about an action, if policy says how."""
    destination = policy.rules.destination_of(action.run.facts.workflow, action.plan.tool)
    return inquiry_for(action) if can_look_up(destination, action.tool) else None


class Tables:
    def __init__(self, lineages: Lineages, assessments: dict[str, Assessment]) -> None:
        self.lineages = lineages
        self.assessments = assessments
        self.rows = lineages.rows
        self.names = {row.pk: name for name, row in self.rows.items()}
        self.current = {name for name, row in self.rows.items() if not lineages.is_behind(row)}
        self.whole = [pk for pk, name in self.names.items() if name in lineages.whole]
        self.stored_whole = [pk for pk in self.whole if self.rows[self.names[pk]].policy_revision >= 0]
        self.for_people = not is_trial(lineages.workflow)  # A drill's runs enter no queue, and so no tally.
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
        models.Tally.objects.bulk_create(self.tallies.rows(), batch_size=BATCH)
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
        if wrong := changed - (put_off if put_off and self.lineages.outages else set()):
            self._note(name, f"{subject} had another {', '.join(sorted(wrong))}")
        for field in changed:
            setattr(row, field, values[field])
        return changed

    def _stored_actions(self) -> dict[tuple[str, str], models.Action]:
        rows = [row for chunk in chunks(self.stored_whole) for row in fetch(models.Action, "run_id {}", chunk)]
        partial = self.lineages.partial
        for keys in chunks(self.lineages.keys) if partial else ():
            rows += fetch(models.Action, "run_id {} AND key {}", partial, keys)
        return {(self.names[row.run_id], row.key): row for row in rows}

    def _write_actions(self) -> None:
        stored = self._stored_actions()
        changes: list[tuple[models.Action, Action, set[str]]] = []
        for name, assessment in self.assessments.items():
            for key, action in assessment.actions.items():
                values = self._action_values(action)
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
        self._write_lookups([(row, action) for row, action, fields in changes if "lookup_basis" in fields])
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

    def _action_values(self, action: Action) -> dict[str, Any]:
        standing, due_at, policy = action.standing, action.due_at, self.lineages.policy
        inquiry = inquiry_of(action, policy)
        receipts = [each for a in action.attempts for each in (*a.receipts, *a.reported)]
        ids = dict.fromkeys(id for each in receipts if action.tool.destination for id in ids_in(each.value))
        return {
            "workflow": self.lineages.workflow,
            "tool": standing.tool,
            "call_id": action.plan.call_id or "",
            "step": standing.step or "",
            "title": action.title,
            "summary": argument_summary(action.plan.arguments),
            "outcome": standing.outcome.value,
            "flags": " ".join(standing.flags),
            "approval": standing.approval,
            "sent": standing.sent,
            "disputed": standing.disputed,
            "notable": standing.bears_on_the_verdict or due_at is not None,
            "in_doubt": self.for_people and is_doubt(action),
            "awaits_approver": self.for_people and action.request is not None,
            "since": action.since,
            "due_at": due_at,
            "approval_until": action.running_approval.deadline if action.running_approval else None,
            # A change of policy may have mended what stopped the last look-up.
            "lookup_basis": f"{inquiry.basis} {policy.revision(self.lineages.workflow)}" if inquiry else "",
            "terms_basis": terms_basis(action),
            "receipt_ids": "\n".join([action.tool.destination or "", *islice(ids, MAX_RECEIPT_IDS)]) if ids else "",
        }

    def _write_lookups(self, changed: list[tuple[models.Action, Action]]) -> None:
        policy, wanted = self.lineages.policy, []
        for row, action in changed:
            if inquiry := inquiry_of(action, policy):
                due_at = first_time(inquiry, policy.settle(row.workflow, row.tool))
                wanted.append(models.Lookup(action=row, destination=action.tool.destination or "", due_at=due_at))
        for chunk in chunks(row.pk for row, _ in changed if not row.lookup_basis):
            models.Lookup.objects.filter(pk__in=chunk).delete()
        fields = ["destination", "due_at", "tries", "failing", "lease"]
        models.Lookup.objects.bulk_create(
            wanted, BATCH, update_conflicts=True, unique_fields=["action"], update_fields=fields
        )

    def _write_receipts(self, changed: list[models.Action], known: set[int]) -> None:
        for chunk in chunks(row.pk for row in changed if row.pk in known):
            models.HeldReceipt.objects.filter(action__in=chunk).delete()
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
            changed = self._assign(name, "the run", row, self._run_values(name, assessment))
            if "stuck" in changed and row.stuck and not was_granted:
                self.tallies.interrupted(row.workflow, min(row.since, self.lineages.now))
            if "state" in changed and row.state in (State.RUNNING, State.COMPLETED, State.CLOSED):
                _release(row, changed)
            if "terms_basis" in changed:
                self.terms += [(term, row.pk, 0, False) for term in terms_of([name, assessment.run.owner])]
            fields |= changed
            if "probe_times" in changed:
                self._write_probe_errands(row)
            if row.stuck and ("stuck" in changed or ("blockers" in changed and not row.blockers)):
                detail = {"queue": "stuck_runs", "verdict": assessment.verdict.word}
                self.happenings.append(Happening(Event.ITEM_QUEUED, row, detail=detail))
        update(list(self.rows.values()), fields)

    def _write_probe_errands(self, row: models.Run) -> None:
        times = {name: parse_time(at) for name, at in row.probe_times.items()}
        row.probe_errands.exclude(destination__in=times).delete()
        errands = [models.ProbeErrand(run=row, destination=name, due_at=at) for name, at in times.items()]
        models.ProbeErrand.objects.bulk_create(
            errands, update_conflicts=True, unique_fields=["run", "destination"], update_fields=["due_at"]
        )
        # Somebody may be waiting for one run's probes. Those of many runs can wait for the sweep.
        for name in (name for name, at in times.items() if at <= self.lineages.now and len(self.rows) <= FEW_RUNS):
            wake("drain", name)

    def _run_values(self, name: str, assessment: Assessment) -> dict[str, Any]:
        run, verdict, lineages = assessment.run, assessment.verdict, self.lineages
        others = () if name in lineages.whole else lineages.stored_actions[name].values()
        action_times = [action.due_at for action in assessment.actions.values()]
        action_times += [row.due_at for row in others if row.key not in lineages.keys]
        saved, grant = run.checkpoint.at if run.checkpoint else None, offered_grant(assessment)
        return {
            "root": run.root,
            # A run with a framework's files is always read whole, so its facts are never needed.
            "facts": "" if run.facts.snapshots else _encode_facts(run.facts),
            "has_files": bool(run.facts.snapshots),
            "policy_revision": lineages.policy.revision(lineages.workflow),
            "state": verdict.state.value,
            "blockers": "lifecycle" if run.ending else " ".join(check.name for check in verdict.blockers),
            "grant": grant.id if grant else "",
            "resumes_itself": resumes_itself(assessment),
            "probe_times": {name: format_time(at) for name, at in probe_times(assessment).items()},
            "terms_basis": ascii(run.owner),
            "stuck": self.for_people and is_stuck(run, verdict),
            "since": run.last_sign or saved or self.rows[name].created_at,
            "due_at": earliest(next_change(run), *action_times),
        }


def _release(row: models.Run | models.Action, changed: set[str]) -> None:
    """Its work is done. If it is queued again, nobody should think that it is in hand."""
    if row.assignee_id:
        row.assignee = None
        changed.add("assignee")
