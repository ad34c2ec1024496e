"""A model's tool calls and a framework's pauses, as the console's actions."""

import asyncio
import dataclasses
import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Any
from weakref import WeakValueDictionary

from recovery_client.calls import Call, Key, Tool
from recovery_client.context import current_call
from recovery_client.errors import InDoubt, NotPermitted, NotSent, Refusal, ResultWithheld, UsageError
from recovery_client.runs import Run
from recovery_client.tools import tool_of, was_kept_whole
from recovery_client.values import as_text, describe

log = logging.getLogger("recovery_client")

Keys = Mapping[str, Key | Tool]
Perform = Callable[[], Awaitable[Any]]

_turns: WeakValueDictionary[tuple[Run, str], asyncio.Lock] = WeakValueDictionary()


class Notice(str):
    """What the model is told in place of a result, when the tool did not run and there is no result to hand back."""


def not_made(reason: object) -> Notice:
    return Notice(f"This call was not made: {reason}")


def tool_for(name: str, keys: Keys, function: object = None) -> Tool:
    given = keys.get(name) or tool_of(function)
    return given if isinstance(given, Tool) else Tool(name, key=given)


def refusing(tool: Tool, also: Callable[[Exception], bool]) -> Tool:
    return dataclasses.replace(tool, refusals=lambda error: also(error) or tool.is_refusal(error))


async def make_call(run: Run, call: Call, perform: Perform) -> Any:
    """The tool's result, its earlier one, or a Notice. An exception from it has proved that nothing happened."""

    async def attempt() -> Any:
        run.usage(tool_calls=1)
        try:
            return await perform()
        except (Exception, asyncio.CancelledError) as error:
            if not (run.is_read_only(call.tool.name) or _did_nothing(call, error)):
                # The framework would word it as a plain failure, and the model would look for another way to pay.
                why = f"{call.key} may have had its effect: {describe(error)}"
                run.lifetime.gate.shut(InDoubt("outcome_unknown", why))
            raise

    try:
        async with _turn(run, call):
            return await run.acall(call, attempt)
    except Exception as error:
        run.check()
        if isinstance(error, NotPermitted):
            return not_made(f"{error.reason} ({error.code})")
        if isinstance(error, ResultWithheld):
            return Notice(f"This was already done and must not be repeated. Its receipt: {as_text(error.receipt)}")
        raise


def _turn(run: Run, call: Call) -> AbstractAsyncContextManager[object]:
    """A model may ask for one action twice in a batch. The second must get the first's result, not find it open."""
    outer = current_call()
    return nullcontext() if outer and outer.key == call.key else _turns.setdefault((run, call.key), asyncio.Lock())


def _did_nothing(call: Call, error: BaseException) -> bool:
    return isinstance(error, Refusal | NotSent) or (isinstance(error, Exception) and call.tool.is_refusal(error))


async def ask_approvers(run: Run, calls: Sequence[Call]) -> list[Notice | None]:
    """For each call, why it may not go on, if so. All are in the queue before the first is waited for."""
    for call in calls:
        await run.arequest_approval(call)
    approvals = [await run.aawait_approval(call) for call in calls]
    return [None if each.proceed else not_made(f"an approver denied it. {each.reason}".strip()) for each in approvals]


async def spend_approval(run: Run, call: Call) -> Notice | None:
    """For a yes that only lets something start, so that no tool's permit follows to use it up."""

    async def allow() -> dict[str, object]:
        return {"allowed": call.call_id}

    try:
        await run.acall(call, allow)
    except NotPermitted as error:
        return not_made(error.reason)
    return None


async def do_first(run: Run, again: Callable[[str, Any, str], tuple[Tool, Perform] | None]) -> None:
    """Makes the calls that the saved state is past and a person wants made again. The run cannot complete with any."""
    for answer in run.to_do_first:
        found = again(answer.tool, answer.arguments, answer.call_id or answer.action)
        if found and was_kept_whole(answer.arguments):
            call = found[0].call(answer.arguments, key=answer.action, call_id=answer.call_id)
            with suppress(Refusal):
                await make_call(run, call, found[1])
    try:
        await run.ado_first()
    except UsageError as error:
        log.warning("%s. Unless the agent asks for it again, the run will stop short of completing.", error)
