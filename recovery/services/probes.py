"""Reading a run's facts and its orchestrator. The network call is made outside any transaction, during a turn."""

import random
from collections.abc import Callable
from datetime import datetime

from django.db import transaction
from msgspec.structs import replace

from recovery import models
from recovery.destinations.probes import Probed, probe
from recovery.domain import probing
from recovery.domain.assessment import Assessment
from recovery.domain.errors import Refused
from recovery.domain.orchestrator import conclusion, is_watched, task_body, task_placeholders, task_read_at
from recovery.domain.policy import Orchestrator
from recovery.domain.probes import ProbedFact, probed_fact, probed_facts
from recovery.domain.records import Own, Record, own_record
from recovery.domain.runs import Run
from recovery.domain.values import JsonObject, as_text
from recovery.models import Actor, ProbeErrand, Role
from recovery.readers.redaction import mask_record, mask_text
from recovery.selectors.lineages import Lineages
from recovery.services import audit
from recovery.services.locks import retry_on_deadlock
from recovery.services.store import Store
from recovery.services.turns import Turn

FACTS_PER_TURN = 20
PROBE = Actor.system("the probe")

Entry = tuple[str, JsonObject]  # A record's type and body.
Finding = Callable[[Run], list[Entry]]  # What a read amounts to, given the run as it stands afterwards.


def can_check_again(run: Run) -> bool:
    return not run.ending and bool(probed_facts(run) or (is_watched(run) and run.task_read))


def may_check_again(actor: Actor, workflow: str) -> bool:
    return actor.has(Role.OPERATOR, workflow) or actor.has(Role.APPROVER, workflow)


@retry_on_deadlock
def check_again(*, actor: Actor, run: models.Run) -> None:
    """It decides nothing, so it names no version, and an approver may ask as well."""
    with audit.refusals_logged("probes.requested", actor, {}, run=run):
        if not may_check_again(actor, run.workflow):
            raise Refused("forbidden", "This needs the operator role or the approver role.")
        store = Store(run.workflow)
        store.include([run.name])
        if not can_check_again(store.linked()[run.name]):
            raise Refused("not_applicable", "Policy has no probe for anything that this run relies on.")
        store.take([store.own(run.name, Own.PROBES_ASKED, {"by": actor.name, "news": False})])
        store.save()
        audit.record("probes.requested", actor, {}, run=run)


def read_probes(turn: Turn, errand: ProbeErrand) -> None:
    row = models.Run.objects.only("workflow", "name").get(pk=errand.run_id)
    lineages = Lineages(row.workflow)
    lineages.include([row.name])
    assessment, after = lineages.assess()[row.name], lineages.rows[row.name].last_number
    reader = _Reader(turn, after)
    reader.read_what_is_due(assessment, retry=errand.failing)
    _keep(row, turn, reader.findings, lineages.now, failing=reader.failing)


class _Reader:
    def __init__(self, turn: Turn, after: int) -> None:
        self.turn, self.after = turn, after
        self.findings: list[Finding] = []
        self.failing = False

    def read_what_is_due(self, assessment: Assessment, *, retry: bool) -> None:
        """With `retry`, what failed is due now: its destination may have been mended."""
        run, here = assessment.run, self.turn.destination.name
        task, at = run.policy.orchestrator, task_read_at(run)
        failed = retry and run.task_read and run.task_read.get("error")
        if task and task.destination == here and at and (at <= run.now or failed):
            self._read_task(run, task)
        facts = [fact for fact, at in probing.fact_reads(assessment) if at <= run.now or (retry and fact.failure)]
        for fact in [fact for fact in facts if fact.probe.destination == here][:FACTS_PER_TURN]:
            self._read_fact(fact)

    def _read(self, read: JsonObject, placeholders: dict[str, str]) -> Probed | None:
        """None if the destination asks us to wait, which is no reason to block the run."""
        turn = self.turn
        seen = probe(turn.destination, read, placeholders, pace=turn.pace)
        if seen.fault or seen.retry_after:
            turn.failed(seen.fault, f"could not be read: {seen.error}", seen.retry_after)
            self.failing = True
        else:
            turn.succeeded()
        fault = turn.held_back_by.fault if turn.held_back_by else seen.fault
        return None if fault == "rate_limit" or seen.retry_after else seen

    def _read_fact(self, asked: ProbedFact) -> None:
        if not (seen := self._read(asked.probe.read, asked.placeholders)):
            return

        def finding(run: Run) -> list[Entry]:
            fact = probed_fact(run, asked.name)
            if not fact or fact.basis != asked.basis:
                return []
            if seen.error:
                body = probing.failure_body(fact, _error(seen, run), self.after, random.random())
                return [(Own.PROBE_FAILED, body)]
            plain = {"name": fact.name, "value": seen.value}
            record = own_record(run.facts.workflow, run.name, "fact.observed", {}, at=run.now, number=0)
            value = mask_record(replace(record, body=plain), run.policy)["value"]
            return [("fact.observed", probing.fact_body(fact, value, self.after))]

        self.findings.append(finding)

    def _read_task(self, before: Run, task: Orchestrator) -> None:
        if not (seen := self._read(task.read, task_placeholders(before))):
            return
        status = "" if seen.error else mask_text(as_text(seen.value), before.policy) or '""'
        body = task_body(before, task, status, _error(seen, before), self.after, random.random())

        def finding(run: Run) -> list[Entry]:
            # A heartbeat during the read outranks it.
            if run.last_sign != before.last_sign or run.policy.orchestrator != task:
                return []
            state = conclusion(body)
            return [(Own.TASK_READ, body), *([("orchestrator.state", {"state": state})] if state else [])]

        self.findings.append(finding)


def _error(seen: Probed, run: Run) -> str:
    return mask_text(seen.error.removeprefix("could not be read: "), run.policy)


@retry_on_deadlock
@transaction.atomic
def _keep(row: models.Run, turn: Turn, findings: list[Finding], began: datetime, *, failing: bool) -> None:
    store = Store(row.workflow)
    store.include([row.name])
    run = store.linked()[row.name]
    store.take([_record(store, row.name, entry, began) for finding in findings for entry in finding(run)])
    if reason := probing.why_grant_fails(store.assess()[row.name]):
        _fail_grant(store, row, reason)
    due_at = probing.probe_times(store.save()[row.name]).get(turn.destination.name)
    ProbeErrand.objects.filter(run=row, lease=turn.lease).update(due_at=due_at, failing=failing, lease="")


def _record(store: Store, run: str, entry: Entry, began: datetime) -> Record:
    """Dated when the read began, since what it saw may be that old."""
    type, body = entry
    record = own_record(store.workflow, run, type, body, at=began, number=store.next_number(run))
    # A null is a value like any other.
    return replace(record, body={"value": None} | record.body) if type == "fact.observed" else record


def _fail_grant(store: Store, row: models.Run, reason: str) -> None:
    grant = store.linked()[row.name].grant
    detail = {"grant": grant and grant.id}
    record = store.own(row.name, Own.GRANT_FAILED, {"by": PROBE.name, "reason": reason, **detail})
    store.take([record])
    audit.record("grant.failed", PROBE, {**detail, "records": [record.digest]}, run=row)
