"""Erasure: what is left of a record once its content has gone. It is all that the rules need to stop a repeat."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from recovery.domain.briefing import Briefing
from recovery.domain.receipts import MAX_ID_LENGTH, mentions
from recovery.domain.records import APPROVALS, Origin, Own, Record
from recovery.domain.values import ERASED, Json, JsonObject, as_text, is_empty

MAX_IDS = 24

_PLAN = "action tool step call_id scope stamp"
# A worker may add any field, so its records are cut down to these. Any other type keeps nothing.
_KEPT = {
    "run.started": "workflow_version owner parent limits grant sandbox",
    "run.resumed": "checkpoint workflow_version sandbox grant",
    "step.completed": "step",
    "action.planned": _PLAN,
    "action.dispatched": _PLAN,
    **dict.fromkeys(("action.completed", "action.failed", "action.uncertain", "action.not_sent"), "action dispatch"),
    **dict.fromkeys(APPROVALS, "approval action by expires_at"),
    "usage": "turns tokens tool_calls cost",
    "guardrail.tripped": "guardrail",
    "checkpoint": "checkpoint workflow_version owner completed_steps permissions expires_at",
    "run.stopped": "unrecoverable",
    "health.sample": "component healthy",
    "orchestrator.state": "state",
    "fact.observed": "name probe basis after news",
    "environment.reported": "sandbox workflow_version permissions",
    "objective.withdrawn": "by",
}
_BLANK: JsonObject = {
    **dict.fromkeys(("arguments", "error", "objective", "reason", "value"), ERASED),
    **{"evidence": [], "decisions": [], "files": {}},
}
_NESTED = {
    "pending_steps": ("step", "permissions"),
    "next_action": ("step", "action"),
    "state": ("framework", "schema", "ref", "sha256"),
    "limits": ("turns", "tokens", "cost"),
}
_OWN = frozenset(Own)
_ID_FIELD = re.compile(r"(?i:(^|[_-])(id|ref|reference|receipt)s?$)|[a-z]I[dD]s?$")
_ID_IN_TEXT = re.compile(r"(?<![\w@.-])[A-Za-z]+[_-][\w-]*\d[\w-]*(?![\w@])")


def bare_receipts(records: Sequence[Record]) -> list[str]:
    """Those of people and look-ups. A worker's longer receipt matches one by naming it, and must go on doing so."""
    given = (record.get("receipt") for record in records if record.type in (Own.DISPOSED, Own.LOOKED_UP))
    return sorted({as_text(receipt) for receipt in given if not is_empty(receipt)})


def erased(record: Record, receipts: Sequence[str]) -> Record:
    """Its identity and its digests stay, so that it is still known when it is sent again."""
    if record.type == Own.SNAPSHOT:
        body = _snapshot(record.body, receipts)
    elif record.type in _OWN or (record.origin == Origin.CONSOLE and record.type in APPROVALS):
        body = _own(record)
    else:
        body = _reported(record, receipts)
    changed = {field for field, value in record.body.items() if body.get(field) != value}
    if "receipt" in changed:
        changed.add("result")  # Where there is none, a client hands back the receipt in its place.
    return replace(record, body=body, masked=tuple(sorted({*record.masked, *changed})))


def erased_briefing(briefing: Briefing) -> Briefing:
    blank = {"arguments": ERASED, "receipt": None, "result": None, "result_whole": False}
    return replace(briefing, checkpoint=None, actions=[replace(answer, **blank) for answer in briefing.actions])


def _reported(record: Record, receipts: Sequence[str]) -> JsonObject:
    kept = _KEPT.get(record.type, "").split()
    body = {field: record[field] for field in kept if field in record.body}
    if kept:
        body |= {field: blank for field, blank in _BLANK.items() if field in record.body}
    for field, names in _NESTED.items() if record.type in ("checkpoint", "run.started") else ():
        if field in record.body:
            body[field] = _only(record[field], names)
    if record.type == "checkpoint":
        body["objective"] = ERASED  # The resume test knows an erased checkpoint by this.
    if record.receipt_digest:
        body["receipt"] = _ids_only(record["receipt"], receipts)
    return body


def _only(value: Json, names: Sequence[str]) -> Json:
    if isinstance(value, list):
        return [_only(item, names) for item in value]
    return {name: value[name] for name in names if name in value} if isinstance(value, dict) else ERASED


def _own(record: Record) -> JsonObject:
    """People's reasons stay, as they do in the sealed log."""
    body = {field: value for field, value in record.body.items() if field != "result"}
    if "covers" in body:
        body["covers"] = body["covers"] | {"arguments": ERASED}
    if record.type == Own.LOOKED_UP:
        body |= {"summary": ERASED, "differences": [], "conditions": {}}
    if record.type in (Own.PROBE_FAILED, Own.TASK_READ) and body.get("error"):
        body["error"] = ERASED
    return body


def _snapshot(body: JsonObject, receipts: Sequence[str]) -> JsonObject:
    kept = {field: value for field, value in body.items() if field not in ("notes", "handle")}
    if kept.get("reason"):
        kept["reason"] = ERASED
    if "findings" in kept:
        kept["findings"] = [finding | {"reason": ERASED} for finding in kept["findings"]]
    if "calls" in kept:
        kept["calls"] = [_call(call, receipts) for call in kept["calls"]]
    return kept


def _call(call: JsonObject, receipts: Sequence[str]) -> JsonObject:
    kept = {field: value for field, value in call.items() if field != "handle"} | {"arguments": ERASED}
    if kept.get("error"):
        kept["error"] = ERASED
    if not is_empty(call.get("result")):
        kept |= {"result": _ids_only(call["result"], receipts), "result_masked": True}
    return kept


def _ids_only(receipt: Json, named: Sequence[str]) -> Json:
    """A receipt is often a destination's whole reply."""
    ids = list(dict.fromkeys([*(id for id in named if mentions(receipt, id)), *_ids(receipt, "receipt")]))
    return ERASED if not ids else ids[0] if len(ids) == 1 else ids[:MAX_IDS]


def _ids(value: Json, field: str) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (id for name, item in value.items() for id in _ids(item, name))
    elif isinstance(value, list):
        yield from (id for item in value for id in _ids(item, field))
    elif isinstance(value, str | int) and not isinstance(value, bool):
        text = str(value)
        if _ID_FIELD.search(field) and len(text.split()) == 1 and len(text) <= MAX_ID_LENGTH:
            yield text
        elif field == "receipt":
            yield from (id for id in _ID_IN_TEXT.findall(text) if len(id) <= MAX_ID_LENGTH)
