"""Journal format 1: the types, their fields, and how one JSON object becomes a record."""

import re
from collections.abc import Callable

from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.records import PLANS, Record
from recovery.domain.spelling import fold, normal
from recovery.domain.times import format_time, parse_time
from recovery.domain.values import Json, JsonObject, did_you_mean, digest, is_empty

FORMAT = 1


def _path(value: Json) -> str:
    """In the same form as the keys of an environment's `files`, with which it is compared."""
    return normal(f.text(value))


_PLAN: f.Shape = {
    "step?": f.name,
    "call_id?": f.exact_name,
    "scope?": f.one_of("run", "workflow"),
    "stamp?": f.exact_name,
    "lookup?": f.anything,
}
_RESULT: f.Shape = {"action": f.name, "dispatch?": f.position}
_APPROVAL: f.Shape = {"approval": f.name, "action": f.name}
_NO: f.Shape = {**_APPROVAL, "by": f.name, "reason?": f.text}
_ARTIFACTS = f.list_of(f.shaped({"path": _path, "sha256?": f.sha256}))
_NEXT_ACTION = f.shaped({"step?": f.name, "action?": f.name}, bare="step")
_CHECKPOINT: f.Shape = {
    "checkpoint": f.name,
    "workflow_version?": f.name,
    "owner?": f.name,
    "objective?": f.text,
    "completed_steps?": f.names,
    "pending_steps?": f.list_of(f.shaped({"step": f.name, "permissions?": f.names}, bare="step")),
    "evidence?": f.list_of(f.shaped({"name": f.name, "source?": f.text, "version?": f.exact_text})),
    "artifacts?": _ARTIFACTS,
    "decisions?": f.list_of(f.anything),
    "exceptions?": f.list_of(f.shaped({"error?": f.text, "resolved?": f.boolean}, bare="error")),
    "permissions?": f.names,
    "next_action?": lambda value: _NEXT_ACTION({} if value == [] else value),
    "expires_at?": f.time,
    "verify?": f.list_of(f.shaped({"name": f.name, "equals": f.nullable})),
    "state?": f.shaped({"framework?": f.name, "schema?": f.name, "ref?": f.exact_text, "sha256?": f.sha256}),
}

WORKER_RECORDS: dict[str, f.Shape] = {
    "run.started": {
        "workflow_version?": f.name,
        "owner?": f.name,
        "parent?": f.name,
        "limits?": f.shaped({"turns?": f.amount, "tokens?": f.amount, "cost?": f.amount}),
    },
    "run.resumed": {"checkpoint": f.name, "workflow_version?": f.name, "sandbox?": f.name, "grant?": f.name},
    "step.completed": {"step": f.name},
    "action.planned": {"action": f.name, "tool": f.name, "arguments": f.anything, **_PLAN},
    "action.dispatched": {"action": f.name, "tool?": f.name, "arguments?": f.anything, **_PLAN},
    "action.completed": {**_RESULT, "receipt?": f.anything, "result?": f.anything},
    "action.failed": {**_RESULT, "error": f.text},
    "action.uncertain": {**_RESULT, "error?": f.text},
    "action.not_sent": _RESULT,
    "approval.requested": {**_APPROVAL, "expires_at?": f.time},
    "approval.granted": {**_APPROVAL, "by": f.name, "expires_at?": f.time},
    "approval.denied": _NO,
    "approval.revoked": _NO,
    "usage": {"turns?": f.amount, "tokens?": f.amount, "tool_calls?": f.amount, "cost?": f.amount},
    "guardrail.tripped": {"guardrail": f.text},
    "checkpoint": _CHECKPOINT,
    "output.accepted": {"artifacts?": f.anything, "inputs?": f.anything},
    "run.completed": {"result?": f.anything},
    "run.stopped": {"reason": f.text, "unrecoverable?": f.boolean},
}
OBSERVATIONS: dict[str, f.Shape] = {
    "heartbeat": {},
    "health.sample": {"component": f.name, "healthy": f.boolean},
    "orchestrator.state": {"state": f.one_of("running", "waiting", "stopped", "completed", "cancelled")},
    "fact.observed": {"name": f.name, "value": f.nullable},
    "environment.reported": {
        "sandbox": f.name,
        "workflow_version": f.name,
        "files": f.mapping_of(f.sha256),
        "permissions": f.names,
    },
    "objective.withdrawn": {"by": f.name, "reason?": f.text},
}

_TYPES = {fold(type): type for type in WORKER_RECORDS | OBSERVATIONS}


def _type(value: Json) -> str:
    given = f.name(value)
    return given if given in _BODIES else _TYPES.get(fold(given), given.lower())


_ENVELOPE = f.shaped(
    {
        "workflow": f.name,
        "run": f.name,
        "type": _type,
        "at": parse_time,
        "v?": f.text,
        "epoch?": f.position,
        "seq?": f.position,
    },
    others=f.nullable,  # The body's own shape says what a null means there.
)
_BODIES: dict[str, Callable[[Json], JsonObject]] = {
    type: f.shaped(shape) for type, shape in (WORKER_RECORDS | OBSERVATIONS).items()
}
_NOTE = re.compile(r"x\..+")


def parse_record(raw: Json) -> Record:
    """A checked record with its identity. Secrets are not masked yet."""
    if not isinstance(raw, dict):
        raise BadInput("a record must be a JSON object")
    body = _ENVELOPE(raw)
    workflow, run, type, at = (body.pop(field) for field in ("workflow", "run", "type", "at"))
    if (version := body.pop("v", str(FORMAT))).strip() not in (str(FORMAT), f"{FORMAT}.0"):
        raise BadInput(f"unknown format `v` {version}; this console reads format {FORMAT}")
    epoch, seq = _position(type, body.pop("epoch", 1), body.pop("seq", 0), body)
    if type in _BODIES:
        try:
            body = _BODIES[type](body)
        except BadInput as error:
            raise BadInput(f"{type}: {error.cause}") from None
    has_receipt = type == "action.completed" and not is_empty(body.get("receipt"))
    return Record(
        workflow,
        run,
        type,
        at,
        digest([type, format_time(at), epoch, seq, body]),
        body,
        epoch=epoch,
        seq=seq,
        arguments_digest=digest(body["arguments"]) if type in PLANS and "arguments" in body else "",
        receipt_digest=digest(body["receipt"]) if has_receipt else "",
    )


def _position(type: str, epoch: int, seq: int, body: JsonObject) -> tuple[int, int]:
    if type in WORKER_RECORDS:
        if not seq:
            raise BadInput(f"{type}: {f.missing('seq', body)}")
        return epoch, seq
    if type in OBSERVATIONS:
        if seq:
            raise BadInput(f"{type} is an observation and takes no `seq`")
        return (epoch if type == "heartbeat" else 0), 0
    if _NOTE.fullmatch(type):
        return (epoch, seq) if seq else (0, 0)
    raise BadInput(f"unknown type `{type}`{did_you_mean(type, _BODIES) or '; the type of a note starts with `x.`'}")
