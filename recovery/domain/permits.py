"""The permit: the console's answer to a live worker that is about to act."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import StrEnum

import msgspec

from recovery.domain.actions import NO_ARGUMENTS, TO_DO, Action, Outcome
from recovery.domain.approvals import Status, latest_approval
from recovery.domain.assessment import Assessment
from recovery.domain.attempts import Attempt
from recovery.domain.briefing import answer_for
from recovery.domain.checks import Result
from recovery.domain.holds import is_refresh, opening_grant, permissions_of, why_fenced
from recovery.domain.probing import why_hold_back
from recovery.domain.records import Record
from recovery.domain.restores import first_unanswered, unanswered_restores
from recovery.domain.times import earliest, parse_time
from recovery.domain.values import ERASED, Json

SEND_WITHIN = timedelta(seconds=30)


class Reply(StrEnum):
    GO = "go"
    ALREADY_DONE = "already_done"
    IN_DOUBT = "in_doubt"
    NEEDS_APPROVAL = "needs_approval"
    REFUSED = "refused"


class Permit(msgspec.Struct, frozen=True):
    answer: Reply
    action: str
    code: str = ""
    reason: str = ""
    stamp: str | None = None
    send_by: datetime | None = None
    send_within: float | None = None
    receipt: Json = None
    result: Json = None
    result_whole: bool = True
    approval: str | None = None  # The one that it spends, or waits for.


class ApprovalState(msgspec.Struct, frozen=True):
    status: str
    approval: str | None = None
    expires_at: datetime | None = None
    reason: str = ""


Objection = tuple[str, str]  # A code, and the same in words.


def permit_for(assessment: Assessment, request: Record, new_stamp: str) -> Permit:
    """The answer to a dispatch. In the assessment it counts as a plan, and has opened no attempt."""
    action = assessment.actions.get(request.action)
    objection = next(_against_the_run(assessment, request.epoch), None)
    if objection or not action:
        return _refused(request.action, objection or ("fenced", "this record is late"))
    if not (action.tool.read_only and action.read_only) and (settled := _from_earlier_attempts(assessment, action)):
        return settled
    if objection := next(_against_the_action(assessment, action, request.epoch), None):
        return _refused(action.key, objection)
    if action.needs_approval and action.outcome == Outcome.COMPLETED:  # A read. No approver would ever be asked.
        return _refused(action.key, ("rejected", "this read has used its approval; another needs a key of its own"))
    if action.needs_approval and not action.granted:
        return Permit(Reply.NEEDS_APPROVAL, action.key, "needs_approval", "an approver must agree to it first")
    if why := _awaits_probes(assessment, action):
        return Permit(Reply.NEEDS_APPROVAL, action.key, "probing", why)
    if action.granted and (objection := next(_after_a_wait(assessment), None)):
        return _refused(action.key, objection)
    run, approval = action.run, action.granted
    send_by = earliest(run.now + min(SEND_WITHIN, run.policy.action_timeout), approval.deadline if approval else None)
    return _go(action, _standing_stamp(action) or new_stamp, send_by or run.now, approval.id if approval else None)


def permit_again(assessment: Assessment, attempt: Attempt, permit: Record) -> Permit:
    """The answer to a repeat of a request that was told to go ahead: the same, if all still holds."""
    action, send_by = assessment.actions[attempt.record.action], parse_time(permit["send_by"])
    objections = [*_against_the_run(assessment, attempt.epoch), *_against_the_action(assessment, action, attempt.epoch)]
    if any(each.id == permit.get("approval") and (each.revocation or each.denial) for each in action.approvals):
        objections.append(("rejected", "its approval was taken back"))
    if action.needs_approval:
        objections += _against_its_approval(assessment, action, permit)
    if action.run.now >= send_by or not attempt.open or attempt.doubts or attempt.disposition:
        objections.append(("lapsed", "this permit has run out, or has been used"))
    if objections:
        return _refused(action.key, objections[0])
    return _go(action, permit["stamp"], send_by, permit.get("approval"))


def _against_its_approval(assessment: Assessment, action: Action, permit: Record) -> Iterator[Objection]:
    """Policy may have begun to ask for an approval since the first answer, or no longer accept the one it spent."""
    spent = next((each for each in action.approvals if each.id == permit.get("approval")), None)
    if not spent or not spent.holds_now:
        yield "lapsed", "this permit does not have the approval that it needs now"
    else:
        yield from _after_a_wait(assessment)


def _go(action: Action, stamp: str, send_by: datetime, approval: str | None) -> Permit:
    within = (send_by - action.run.now).total_seconds()
    return Permit(Reply.GO, action.key, stamp=stamp, send_by=send_by, send_within=within, approval=approval)


def _refused(key: str, objection: Objection) -> Permit:
    return Permit(Reply.REFUSED, key, *objection)


def _standing_stamp(action: Action) -> str | None:
    """A destination replays a key's first answer, so the stamp changes after a refusal or an undo, and only then."""
    last = action.attempts[-1] if action.attempts else None
    return last.stamp if last and not (last.refused or last.to_redo) else None


def _against_the_run(assessment: Assessment, epoch: int) -> Iterator[Objection]:
    run = assessment.run
    if why := why_fenced(run, epoch):
        yield "fenced", why
    yield from _failing(assessment, ended="lifecycle", objective="objective", limits="limits")


def _awaits_probes(assessment: Assessment, action: Action) -> str | None:
    """An approval takes effect once the facts have been read since. Until then its worker goes on waiting."""
    return why_hold_back(assessment, assessment.run.facts.approved) if action.granted else None


def _after_a_wait(assessment: Assessment) -> Iterator[Objection]:
    run = assessment.run
    if run.checkpoint and (expires_at := run.checkpoint.expires_at(run.policy)) and run.now >= expires_at:
        yield from _failing(assessment, checkpoint_expired="checkpoint")
    yield from _failing(assessment, evidence_changed="evidence")


def _failing(assessment: Assessment, **codes: str) -> Iterator[Objection]:
    checks = ((code, assessment.check(name)) for code, name in codes.items())
    return ((code, check.reasons[0]) for code, check in checks if check.result == Result.FAIL)


def _from_earlier_attempts(assessment: Assessment, action: Action) -> Permit | None:
    """By key, then by call id, then by tool and arguments."""
    same_call = _same_call(assessment, action)
    for known in filter(None, (action, same_call)):
        acted = [attempt for attempt in known.attempts if attempt.may_have_acted and attempt.plan.arguments_digest]
        if any(attempt.plan.signature != action.plan.signature for attempt in acted):
            return _refused(action.key, ("arguments_changed", f"{known.key} was sent with other arguments"))
        if known.outcome not in (*TO_DO, Outcome.FAILED):
            return _by_outcome(known)
    if same_call and same_call.run is same_call.attempts[-1].run:
        return _refused(action.key, ("key_changed", f"this call is on record as {same_call.key}; use that key"))
    if flag := next(iter(action.flags.values()), None):
        return Permit(Reply.IN_DOUBT, action.key, "flagged", f"it is flagged {flag.name}: {flag.reason}")
    return next(filter(None, (_twin(action, other) for other in assessment.actions.values())), None)


def _twin(action: Action, other: Action) -> Permit | None:
    """A flag covers most twins. It is not raised on a retry, and one person's acknowledgement settles no doubt."""
    if other is action or action.tool.may_repeat or other.plan.plain_step:
        return None
    alike = [attempt for attempt in other.attempts if attempt.plan.signature == action.plan.signature]
    unrecorded = other.outcome == Outcome.UNKNOWN and other.plan.signature == action.plan.signature
    if unrecorded or any(attempt.open for attempt in alike):
        reason = f"{other.key} has the same tool and arguments, and its outcome is unknown"
        return Permit(Reply.IN_DOUBT, action.key, "outcome_unknown", reason)
    if action.outcome == Outcome.FAILED and any(attempt.receipts for attempt in alike):
        return Permit(Reply.IN_DOUBT, action.key, "flagged", f"{other.key} was done with the same tool and arguments")
    return None


def _same_call(assessment: Assessment, action: Action) -> Action | None:
    """Another key under which this very call was sent."""
    call = action.plan.call_id, action.plan.tool
    others = (each for each in assessment.actions.values() if each is not action and each.attempts)
    return next((each for each in others if call[0] and (each.plan.call_id, each.plan.tool) == call), None)


def _by_outcome(known: Action) -> Permit:
    answer = answer_for(known)
    if known.outcome == Outcome.COMPLETED:
        done = Permit(Reply.ALREADY_DONE, known.key, "already_done", "it has a receipt")
        return msgspec.structs.replace(
            done, receipt=answer.receipt, result=answer.result, result_whole=answer.result_whole
        )
    if known.outcome in (Outcome.UNKNOWN, Outcome.IN_FLIGHT):
        return Permit(Reply.IN_DOUBT, known.key, known.outcome.value, answer.reason)
    return _refused(known.key, (answer.instruction.value, answer.reason))


def _against_the_action(assessment: Assessment, action: Action, epoch: int) -> Iterator[Objection]:
    run, tool, held = action.run, action.tool, permissions_of(action.run, epoch)
    if tool.disabled or not action.plan.tool:
        yield "tool_disabled", f"policy disables or does not list the tool {action.plan.tool}"
    if action.plan.arguments == ERASED:
        yield "arguments_changed", NO_ARGUMENTS
    if is_refresh(run, epoch) and not tool.read_only:
        yield "refresh_only", "a refresh may cause no effect"
    if not tool.read_only and unanswered_restores(run):
        yield "restored", "the store was restored, and nobody has attested what this run or an earlier one sent"
    if not tool.read_only and action.shared and (other := first_unanswered(action.runs)):
        yield "restored", f"the store was restored, and nobody has attested whether run {other.name} sent this key"
    if tool.permission and held is not None and tool.permission not in held:
        yield "permission", f"this epoch does not hold {tool.permission}"
    if action.denied:
        yield "rejected", "its approval was denied"
    if not tool.read_only and (first := _comes_first(assessment, action, epoch)):
        yield "out_of_order", f"the run was resumed to do {first}, which is not done yet"


def _comes_first(assessment: Assessment, action: Action, epoch: int) -> str | None:
    grant, key = opening_grant(assessment.run, epoch), assessment.run.next_key
    if not (key and grant and grant.claim and grant.claim.get("next_action") == key):
        return None
    named = assessment.actions.get(key)
    unfinished = not named or named.outcome in (*TO_DO, Outcome.UNKNOWN, Outcome.IN_FLIGHT)
    return key if unfinished and action.key not in (key, *grant.claim["to_do"]) else None


def wants_a_request(action: Action) -> bool:
    """Whether the console must open a request for a worker that asks. An expired one waits for a person instead."""
    newest = latest_approval(action.approvals)
    used_up = newest is None or newest.status in (Status.SPENT, Status.MISMATCHED)
    return used_up and not action.granted and not action.run.ending and action.outcome in (*TO_DO, Outcome.FAILED)


def approval_state(assessment: Assessment, action: Action) -> ApprovalState:
    approval = action.granted or action.request
    if approval and action.outcome in (*TO_DO, Outcome.FAILED):
        if why := _awaits_probes(assessment, action):
            return ApprovalState(Status.PENDING.value, approval.id or None, approval.deadline, why)
        return ApprovalState(approval.status.value, approval.id or None, approval.deadline)
    newest = latest_approval(action.approvals)
    if newest and newest.denial and action.outcome in (Outcome.REJECTED, Outcome.FAILED):
        return ApprovalState(newest.status.value, newest.id, reason=newest.denial.get("reason", ""))
    return ApprovalState("settled", reason=f"it is {action.outcome.replace('_', ' ')}")
