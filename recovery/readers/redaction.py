"""Masks the secrets in records, values and messages, and leaves records in the shape that the rules expect."""

from collections.abc import Callable, Iterable
from enum import Enum, auto
from typing import TypeVar

from msgspec.structs import replace

from recovery.domain.errors import BadInput
from recovery.domain.journal_format import OBSERVATIONS, WORKER_RECORDS
from recovery.domain.policy import WorkflowPolicy
from recovery.domain.records import Own, Record
from recovery.domain.values import NOT_STORED, Json, JsonObject, same
from recovery.readers.masker import Masker
from recovery.readers.secret_names import secret_keys
from recovery.readers.text import printable

_LONGEST_CAUSE = 800

T = TypeVar("T")


class As(Enum):
    """How a field is masked. One that has no entry is free data."""

    CHECKED = auto()  # A time, number or choice: it cannot hold a secret.
    IDENTIFIER = auto()  # It joins records.
    LABEL = auto()  # Rules compare it, so different ones must stay different.
    LABELS_BY_LABEL = auto()
    NAMED_VALUE = auto()  # Compared too, and a secret as a whole if the `name` beside it says so.


Plan = dict[str, "As | Plan"]


def _all(how: As, fields: str) -> Plan:
    return dict.fromkeys(fields.split(), how)


_IDENTIFIERS = _all(As.IDENTIFIER, "action approval step checkpoint call_id tool parent stamp grant")
_FIELDS: Plan = {
    **_all(As.CHECKED, "scope dispatch expires_at turns tokens tool_calls cost healthy unrecoverable"),
    **_all(As.LABEL, "workflow_version owner by sandbox permissions name component"),
    "completed_steps": As.IDENTIFIER,
    "files": As.LABELS_BY_LABEL,
    "value": As.NAMED_VALUE,
    "limits": _all(As.CHECKED, "turns tokens cost"),
    "pending_steps": {"step": As.IDENTIFIER, "permissions": As.LABEL},
    "evidence": {"name": As.LABEL, "version": As.NAMED_VALUE},
    "verify": {"name": As.LABEL, "equals": As.NAMED_VALUE},
    "artifacts": _all(As.LABEL, "path sha256"),
    "exceptions": {"error": {}, "resolved": As.CHECKED},
    "next_action": _all(As.IDENTIFIER, "step action"),
    "state": _all(As.IDENTIFIER, "framework schema ref sha256"),
}
_SNAPSHOT: Plan = {
    **_all(As.CHECKED, "framework sha256 status progress at usage limits"),
    **_all(As.IDENTIFIER, "ref ancestors schema next_step"),
    **_all(As.LABEL, "workflow_version owner"),
    "reason": {},
    "notes": {},
    "handle": {},
    "findings": {**_all(As.CHECKED, "check result"), "reason": {}},
    "calls": {
        **_all(As.CHECKED, "shown plain_step gated at arguments_digest result_digest result_masked"),
        **_all(As.IDENTIFIER, "call_id tool"),
        **{field: {} for field in ("arguments", "result", "supplied_receipt", "error", "handle")},
    },
}


def _plan(shape: Iterable[str]) -> Plan:
    fields = (key.removesuffix("?") for key in shape)
    return {field: _FIELDS.get(field, {}) for field in fields} | _IDENTIFIERS


_PLANS: dict[str, Plan] = {type: _plan(shape) for type, shape in (WORKER_RECORDS | OBSERVATIONS).items()}
_PLANS["orchestrator.state"]["state"] = As.CHECKED
_PLANS["output.accepted"]["artifacts"] = {}
_PLANS[Own.SNAPSHOT] = _SNAPSHOT


def mask_record(record: Record, policy: WorkflowPolicy, *, state: Json = None, secrets: Iterable[str] = ()) -> Record:
    """The record as it may be stored. `state` is only searched for secrets; `secrets` are known to be such."""
    masker = Masker(policy.secret_patterns)
    masker.found.update(secrets)
    if state is not None:
        masker.search(state)
    # The workflow's name selects the policy, so that policy cannot change it.
    workflow, run = Masker().identifier(record.workflow), masker.identifier(record.run)
    plan = _PLANS.get(record.type)
    type = record.type if plan else masker.identifier(record.type)
    body = _everywhere(masker, lambda: _masked_fields(masker, record.body, plan or _IDENTIFIERS))
    if record.type == Own.SNAPSHOT and "calls" in body:
        body["calls"] = [_stored_call(*both, policy) for both in zip(record["calls"], body["calls"], strict=True)]
    elif not masker.found and workflow == record.workflow:
        return record
    changed = [field for field, value in body.items() if field not in record.body or _differs(value, record[field])]
    masked = tuple(sorted({*record.masked, *changed}))
    return replace(record, workflow=workflow, run=run, type=type, body=body, masked=masked)


def mask_value(value: Json, policy: WorkflowPolicy) -> Json:
    masker = Masker(policy.secret_patterns)
    return _everywhere(masker, lambda: masker.data(value))


def mask_text(text: str, policy: WorkflowPolicy | None = None, *, state: Json = None) -> str:
    """For errors and people's reasons. Secrets found in `state` are masked in the text too."""
    masker = Masker(policy.secret_patterns if policy else ())
    masker.search(state)
    return str(_everywhere(masker, lambda: masker.data(text)))


def mask_name(name: str) -> str:
    """Different names stay different."""
    return Masker().identifier(name)


def refuse_secrets(what: str, *names: str) -> None:
    """For a name that a person chooses and will look for again, which a mask would spoil."""
    if any(mask_name(name) != name for name in names):
        raise BadInput(f"{what} seems to hold a secret, which cannot be stored")


def mask_error(error: BadInput, policy: WorkflowPolicy | None = None, *, state: Json = None) -> BadInput:
    """The error as it may be shown. It can quote input, so it is also kept short and free of control characters."""
    cause = mask_text(error.cause, policy, state=state)
    if len(cause) > _LONGEST_CAUSE:
        cause = f"{cause[: _LONGEST_CAUSE // 2]} ... {cause[-_LONGEST_CAUSE // 2 :]}"
    return BadInput(printable(cause), file=error.file, line=error.line)


def without_result(record: Record) -> Record:
    """An `action.completed` of a read-only tool. What it read is not kept, only that it answered."""
    body = {field: value for field, value in record.body.items() if field != "result"}
    dropped = set(record.body) - set(body)
    if record.receipt_digest:
        body["receipt"] = NOT_STORED
        dropped.add("receipt")
    return replace(record, body=body, masked=tuple(sorted({*record.masked, *dropped})))


def _everywhere(masker: Masker, mask: Callable[[], T]) -> T:
    """A secret can occur before the place that gives it away, so finding any takes a second pass."""
    result = mask()
    if not masker.found:
        return result
    masker.seek()
    return mask()


def _masked_fields(masker: Masker, fields: JsonObject, plan: Plan) -> JsonObject:
    secret = () if fields.keys() <= plan.keys() else set(secret_keys(fields))
    masked = {}
    for field, value in fields.items():
        how = plan.get(field)
        if how is None:
            masked[masker.label(field)] = masker.secret(value) if field in secret else masker.data(value, under=field)
        elif how is As.NAMED_VALUE:
            masked[field] = masker.named(fields.get("name"), value)
        else:
            masked[field] = _masked(masker, value, how)
    return masked


def _masked(masker: Masker, value: Json, how: As | Plan) -> Json:
    if how is As.CHECKED:
        return value
    if isinstance(value, str) and isinstance(how, As):
        return masker.identifier(value) if how is As.IDENTIFIER else masker.label(value)
    if how and isinstance(value, list):
        return [_masked(masker, item, how) for item in value]
    if how is As.LABELS_BY_LABEL:
        return {masker.label(key): masker.label(item) for key, item in value.items()}
    if how and isinstance(how, dict) and isinstance(value, dict):
        return _masked_fields(masker, value, how)
    return masker.data(value)


def _stored_call(given: JsonObject, masked: JsonObject, policy: WorkflowPolicy) -> JsonObject:
    if policy.tool(given["tool"]).read_only:
        masked.pop("result", None)
    if _differs(masked.get("result"), given.get("result")):
        masked["result_masked"] = True
    return masked


def _differs(masked: Json, given: Json) -> bool:
    # Masking turns a framework's tuples into lists, which is no change.
    return masked != given and not same(masked, given)
