"""From how a tool ended to its record, and from a receipt back to what the tool would return."""

import logging
import secrets
from collections.abc import Callable
from typing import Any

from recovery_client.calls import Call
from recovery_client.errors import NotSent, RecoveryError, Refusal, ResultWithheld
from recovery_client.link import Permit
from recovery_client.values import Json, JsonObject, describe, encode, given, is_empty, to_json

log = logging.getLogger("recovery_client")

MAX_RESULT_BYTES = 256 * 2**10

_LOST: Any = object()


def result_type(call: Call, error: BaseException) -> str:
    """A refusal or a give-up speaks only for the call that first raised it, not for a tool around that call."""
    if not isinstance(error, Exception) or isinstance(error, RecoveryError) or _passed_a_gate(call, error):
        return "action.uncertain"
    if isinstance(error, NotSent):
        return "action.not_sent"
    try:
        refused = isinstance(error, Refusal) or call.tool.is_refusal(error)
    except Exception:
        log.exception("The `refusals` test of %s failed.", call.tool.name)
        refused = False
    return "action.failed" if refused else "action.uncertain"


def _passed_a_gate(call: Call, error: Exception) -> bool:
    return bool(vars(error).setdefault("_recovery_action", call.key) != call.key)


def did_nothing(call: Call, error: BaseException) -> bool:
    return result_type(call, error) != "action.uncertain"


def completion(call: Call, returned: object, *, read_only: bool) -> JsonObject:
    """The fields of `action.completed`. The effect has happened, so this never fails."""
    result = _LOST if read_only else _kept(call, call.tool.store, returned)
    receipt = _kept(call, call.tool.receipt, returned) if call.tool.receipt and not read_only else result
    if receipt is _LOST or is_empty(receipt):
        receipt = _own_receipt(returned)
    if result is _LOST or result is None:
        # The console hands back no result in three cases. The receipt tells these two from a look-up's.
        if not _is_own(receipt):
            receipt = _own_receipt(returned) | {"proof": receipt}
        return {"receipt": receipt | {"result_kept": result is None}}
    return given(receipt=receipt, result=result)


def _own_receipt(returned: object) -> JsonObject:
    """It differs for each attempt, so that a second effect shows as a second receipt."""
    return {"tool_returned": type(returned).__name__, "attempt": secrets.token_hex(8)}


def _is_own(receipt: Json) -> bool:
    return isinstance(receipt, dict) and "tool_returned" in receipt


def _kept(call: Call, choose: Callable[[Any], object] | None, returned: object) -> Json:
    try:
        value = to_json(choose(returned) if choose else returned, "it")
        if len(encode(value)) <= MAX_RESULT_BYTES:
            return value
        cause = f"it is larger than {MAX_RESULT_BYTES} bytes"
    except Exception as error:
        cause = describe(error)
    log.warning("What %s returned is not kept in full: %s", call.key, cause)
    return _LOST


def earlier_result(call: Call, permit: Permit) -> Any:
    tool, receipt, own = call.tool, permit.receipt, _is_own(permit.receipt)
    if permit.result_whole and (permit.result is not None or (own and receipt.get("result_kept"))):
        return tool.restore(permit.result) if tool.restore else permit.result
    proof = receipt.get("proof", receipt) if own else receipt
    if tool.from_receipt:
        return tool.from_receipt(proof)
    if own or not permit.result_whole:
        raise ResultWithheld(call.key, proof)
    return receipt  # A look-up or a person settled it, and knew no more than this.
