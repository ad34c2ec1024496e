"""Each action with its attempts, evidence, receipts and who settled it; and each approval."""

from collections.abc import Iterator

from recovery.domain.actions import Action, Outcome
from recovery.domain.approvals import Approval
from recovery.domain.attempts import Attempt
from recovery.domain.logs.content import receipt_shown, time_of
from recovery.domain.logs.lineage import Lineage
from recovery.domain.receipts import Receipt, Source
from recovery.domain.records import Origin, Own, Record
from recovery.domain.values import JsonObject


def action_told(action: Action, *, with_arguments: bool) -> JsonObject:
    numbers = _numbers(action)
    dispositions = action.rulings_of(Own.DISPOSED)
    return {
        "action": action.key,
        "tool": action.plan.tool,
        "run": action.planned.run,
        **({"arguments": action.plan.arguments} if with_arguments else {}),
        "read_only": action.read_only,
        "outcome": action.outcome.value,
        "flags": sorted(action.flags),
        "acknowledged_flags": [_said(each, "flag", "by", "reason") for each in action.rulings_of(Own.ACKNOWLEDGED)],
        "attempts": [_attempt(action, each, numbers[each.id], with_arguments) for each in action.attempts],
        "evidence": [_evidence(each, numbers, with_arguments) for each in action.rulings_of(Own.LOOKED_UP)],
        "dispositions": [_disposition(each, numbers) for each in dispositions],
        "settled_by": settled_by(action),
        "on_a_persons_word": rests_on_a_word(action),
        "accepted_risks": accepted_risks(action),
    }


def accepted_risks(action: Action) -> list[str]:
    return [each["risk"] for each in action.rulings_of(Own.DISPOSED) if each.get("risk")]


def rests_on_a_word(action: Action) -> bool:
    return action.on_a_persons_word or any(on_a_word(attempt) for attempt in action.attempts)


def on_a_word(attempt: Attempt) -> bool:
    """A person settled it, and neither the worker nor the destination bears that out. No look-up shows an undoing."""
    if not attempt.disposition:
        return False
    if attempt.said == "happened":
        return all(receipt.source == Source.PERSON for receipt in attempt.receipts)
    return attempt.said == "undone" or not attempt.ruled_out


def settled_by(action: Action) -> JsonObject | None:
    """Whose word the outcome rests on: that about the last attempt, or a disposition that needed none."""
    last = action.attempts[-1] if action.attempts else None
    said = last.disposition if last else None
    if said := action.disposition if action.outcome in (Outcome.SKIPPED, Outcome.COMPENSATED) else said:
        return {"source": Source.PERSON.value, **_said(said, "by", "seconded_by")}
    if action.outcome == Outcome.COMPLETED and last and not last.receipts:
        return _source(action.receipts[-1])
    if not last or last.open:
        return None
    if last.reported:
        return _source(last.reported[0])
    source, record = (Source.LOOKUP, last.lookups[-1]) if last.lookups else (Source.WORKER, last.denials[-1])
    return _source(Receipt(source, record))


def _source(receipt: Receipt) -> JsonObject:
    by = receipt.record.get("destination" if receipt.source == Source.LOOKUP else "by")
    return {"source": receipt.source.value, "at": time_of(receipt.record.at), "by": by}


def _numbers(action: Action) -> dict[str, int]:
    return {attempt.id: number for number, attempt in enumerate(action.attempts, 1)}


def _attempt(action: Action, attempt: Attempt, number: int, with_arguments: bool) -> JsonObject:
    reports = sorted([*attempt.doubts, *attempt.denials], key=lambda each: each.position)
    receipts = [] if action.read_only else receipts_of(attempt)
    return {
        "attempt": number,
        "run": attempt.run.name,
        "epoch": attempt.epoch or None,
        "sent_at": time_of(attempt.at if attempt.timed else None),
        "stamp": attempt.stamp,
        "permitted": attempt.permit is not None,
        "state": attempt.state,
        # An error often quotes the request.
        "reports": [{"type": each.type, **_said(each, *["error"] * with_arguments)} for each in reports],
        "receipts": [
            {**_source(each), "receipt": receipt_shown(each, with_arguments=with_arguments)} for each in receipts
        ],
    }


def receipts_of(attempt: Attempt) -> list[Receipt]:
    """Those that stand, or that stood until the effect was undone."""
    undone = [*attempt.reported, *filter(None, [attempt.typed]), *attempt.found]
    return undone if attempt.to_redo else attempt.receipts


def _evidence(record: Record, numbers: dict[str, int], with_arguments: bool) -> JsonObject:
    quoting = ("summary", "differences") if with_arguments else ()
    return {
        **_said(record, "destination", "answer", "receipts", "settles", "void", *quoting),
        "failed": bool(record.get("error")),
        "attempts": _numbered(record, numbers),
        "conditions": {name: each.get("state") for name, each in (record.get("conditions") or {}).items()},
    }


def _disposition(record: Record, numbers: dict[str, int]) -> JsonObject:
    fields = ("disposition", "by", "reason", "reference", "again", "risk", "seconded_by", "self_approved")
    return {**_said(record, *fields), "attempts": _numbered(record, numbers)}


def _numbered(record: Record, numbers: dict[str, int]) -> list[int]:
    return [numbers[id] for id in record.get("attempts", []) if id in numbers]


def _said(record: Record, *fields: str) -> JsonObject:
    return {"at": time_of(record.at), **{name: record.get(name) for name in fields}}


def approvals(lineage: Lineage) -> Iterator[JsonObject]:
    for assessment in lineage.assessments:
        for action in assessment.actions.values():
            unwritten = [action.request] if action.request and not action.request.id else []
            yield from (_approval(action, each) for each in (*action.approvals, *unwritten))


def _approval(action: Action, approval: Approval) -> JsonObject:
    answers = {"granted": approval.grant, "denied": approval.denial, "revoked": approval.revocation}
    return {
        "run": action.run.name,
        "action": action.key,
        "tool": action.plan.tool,
        "approval": approval.id or None,
        "status": approval.status.value,
        "requested_at": time_of(approval.opened_at if approval.request or not approval.id else None),
        "renews": approval.renews,
        "spent_by_attempt": _numbers(action).get(approval.spent_by or ""),
        "answers": [_answer(name, record) for name, record in answers.items() if record],
    }


def _answer(name: str, record: Record) -> JsonObject:
    own = record.origin == Origin.CONSOLE
    alone = own and bool(record.get("self_approved"))
    return {"answer": name, **_said(record, "by", "reason"), "in_the_console": own, "self_approved": alone}
