"""A live worker's requests to act. Each is stored with its answer, in one transaction that locks the action's runs."""

import secrets
from collections.abc import Sequence

import msgspec

from recovery import models
from recovery.domain.actions import Action
from recovery.domain.approving import request_body
from recovery.domain.assessment import Assessment
from recovery.domain.errors import BadInput, Refused
from recovery.domain.holds import HEARTBEATS_PER_SILENCE, Hold, hold_of, why_fenced
from recovery.domain.journal_format import parse_record
from recovery.domain.permits import (
    ApprovalState,
    Permit,
    Reply,
    approval_state,
    permit_again,
    permit_for,
    wants_a_request,
)
from recovery.domain.records import Record
from recovery.domain.times import format_time
from recovery.readers.redaction import mask_record
from recovery.services import audit
from recovery.services.approvals import new_approval_id
from recovery.services.live import CONSOLE, Sender, admit, heartbeat_record, live_request, permit_record, take_reports
from recovery.services.locks import retry_on_deadlock
from recovery.services.store import Store


@retry_on_deadlock
def request_permit(*, sender: Sender, records: Sequence[Record]) -> tuple[Permit, Hold]:
    """The last record is the request. Any before it are the run's records that were still to be sent."""
    if not records or records[-1].type != "action.dispatched":
        raise BadInput("the last record of a request for a permit must be an action.dispatched")
    workflow, name = _one_run(records, records[-1].workflow, records[-1].run)
    with live_request("permit.asked", sender, workflow, name):
        sender.require_worker()
        store = Store(workflow)
        *earlier, request = admit(store, sender, records)
        fresh = store.unseen([*(each for each in earlier if each.digest != request.digest), request])
        is_new = bool(fresh) and fresh[-1].digest == request.digest
        take_reports(store, fresh[:-1] if is_new else fresh)
        _bring_in_what_bears_on(store, request)
        permit = (None if is_new else _answer_again(store, request)) or _answer(store, request, is_new=is_new)
        if permit.answer in (Reply.REFUSED, Reply.IN_DOUBT):
            detail = {"action": request.action, "epoch": request.epoch, "code": permit.code, "refusal": permit.reason}
            audit.record("permit.asked", sender.actor, detail, run=store.rows[request.run], refused=True)
        return permit, hold_of(store.save()[request.run].run, request.epoch)


def _one_run(records: Sequence[Record], workflow: str, run: str) -> tuple[str, str]:
    if any((record.workflow, record.run) != (workflow, run) for record in records):
        raise BadInput("all the records of this request must be of one run")
    return workflow, run


def _bring_in_what_bears_on(store: Store, request: Record) -> None:
    store.keys |= {request.action, store.linked()[request.run].next_key or request.action}
    if call_id := request.get("call_id"):
        same_call = models.Action.objects.filter(run__in=store.partial, call_id=call_id)
        store.keys.update(same_call.values_list("key", flat=True))


def _answer_again(store: Store, request: Record) -> Permit | None:
    """The answer to a repeated request, if it has an attempt already. It never opens a second."""
    assessment = store.assess()[request.run]
    action = assessment.actions.get(request.action)
    for attempt in action.attempts if action else ():
        if attempt.record.digest == request.digest and attempt.run is assessment.run:
            if not attempt.permit:
                return Permit(Reply.REFUSED, request.action, "lapsed", "this record was reported as already sent")
            return permit_again(assessment, attempt, attempt.permit)
    return None


def _answer(store: Store, request: Record, *, is_new: bool) -> Permit:
    asking = permit_record(store, request, {"answer": "asking"})
    store.take([request, asking] if is_new else [asking])
    assessment = store.assess()[request.run]
    permit = permit_for(assessment, request, secrets.token_hex(16))
    if (request.epoch, request.seq) in assessment.run.facts.conflicts:
        permit = Permit(Reply.REFUSED, request.action, "lapsed", "another record already holds this position")
    store.retract([asking])
    opened = _open_request(store, assessment.actions[request.action]) if permit.answer == Reply.NEEDS_APPROVAL else []
    if permit.answer == Reply.NEEDS_APPROVAL:
        state = approval_state(assessment, assessment.actions[request.action])
        waiting_for = opened[0]["approval"] if opened else state.approval
        permit = msgspec.structs.replace(permit, approval=waiting_for)
    answer = {field: getattr(permit, field) or None for field in ("answer", "code", "stamp", "send_by", "approval")}
    same_as = permit.action if permit.action != request.action else None
    store.take([permit_record(store, request, {**answer, "same_as": same_as}), *opened])
    return permit


def _open_request(store: Store, action: Action) -> list[Record]:
    if not wants_a_request(action):
        return []
    return [
        store.own(action.run.name, "approval.requested", {"by": CONSOLE, **request_body(action, new_approval_id())})
    ]


@retry_on_deadlock
def request_approval(
    *, sender: Sender, workflow: str, run: str, epoch: int, key: str, records: Sequence[Record] = ()
) -> tuple[ApprovalState, Hold]:
    """Ask for an approval if none is open, and say how it stands. Asking again is the poll, and a sign of life."""
    pulse = heartbeat_record(workflow, run, epoch)
    _one_run(records, pulse.workflow, pulse.run)
    with live_request("approval.asked", sender, pulse.workflow, pulse.run):
        sender.require_worker()
        store = Store(pulse.workflow)
        *given, pulse = admit(store, sender, [*records, pulse])
        standing = store.linked()[pulse.run]
        quiet_for = store.now - (standing.last_sign or store.now)
        # Polls come far more often than heartbeats are needed, and each record is kept for good.
        due = quiet_for >= store.rules.stale_after / HEARTBEATS_PER_SILENCE and not why_fenced(standing, epoch)
        take_reports(store, store.unseen([*given, pulse] if due else given))
        key = _masked_key(store, pulse, key)
        store.keys.add(key)
        assessment = store.assess()[pulse.run]
        if not why_fenced(assessment.run, epoch):
            store.take(_open_request(store, _planned(assessment, key)))
        assessment = store.save()[pulse.run] if store.fresh else assessment
        return approval_state(assessment, _planned(assessment, key)), hold_of(assessment.run, epoch)


def _masked_key(store: Store, envelope: Record, key: str) -> str:
    """The key as its records are stored."""
    raw = {"workflow": envelope.workflow, "run": envelope.run, "at": format_time(envelope.at), "seq": 1}
    return mask_record(parse_record({**raw, "type": "action.not_sent", "action": key}), store.rules).action


def _planned(assessment: Assessment, key: str) -> Action:
    action = assessment.actions.get(key)
    if not action or not action.plan.tool:
        raise Refused("not_planned", "Plan the action first, so that the approver sees its tool and arguments.")
    return action
