"""A model's tool calls and a framework's pauses, as the console's actions."""

import asyncio
import dataclasses
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext, suppress
from difflib import get_close_matches
from typing import Any
from weakref import WeakValueDictionary

from recovery_client.calls import Call, Key, Tool
from recovery_client.context import current_call
from recovery_client.errors import InDoubt, NotPermitted, Refusal, ResultWithheld, UsageError
from recovery_client.link import Approval
from recovery_client.results import did_nothing
from recovery_client.runs import Run
from recovery_client.tools import was_kept_whole
from recovery_client.values import as_text, describe
from recovery_client.waiting import off_loop

log = logging.getLogger("recovery_client")

Keys = Mapping[str, Key | Tool]
Perform = Callable[[], Awaitable[Any]]

_turns: WeakValueDictionary[tuple[Run, str], asyncio.Lock] = WeakValueDictionary()


class Notice(str):
    """What the model is told in place of a result, when the tool did not run and there is no result to hand back."""


def not_made(reason: object) -> Notice:
    return Notice(f"This call was not made: {reason}")


def tool_for(name: str, keys: Keys, decorated: Tool | None = None) -> Tool:
    """A key alone leaves the rest of what the tool's decorator says, such as its scope."""
    given, tool = keys.get(name), decorated or Tool(name)
    if isinstance(given, Tool):
        return given
    # Not an error: nested agents share `keys`, so the near name may be another agent's tool.
    if not (given or decorated) and (near := get_close_matches(name, keys, n=1, cutoff=0.85)):
        log.warning(
            "tool %s has no key, so other arguments make another action; is %r in `keys` misspelt?", name, near[0]
        )
    return dataclasses.replace(tool, key=given) if given else tool


def call_of(tool: Tool, arguments: Any, call_id: str | None) -> Call | Notice:
    """The model's arguments have not been validated yet, and may not make a key."""
    try:
        return tool.call(arguments, call_id=call_id)
    except UsageError as error:
        return not_made(error)


def refusing(tool: Tool, also: Callable[[Exception], bool]) -> Tool:
    return dataclasses.replace(tool, refusals=lambda error: also(error) or tool.is_refusal(error))


@contextmanager
def doubt_stops(run: Run, call: Call) -> Iterator[None]:
    """A framework would word it as a plain failure, and the model would look for another way to pay."""
    try:
        yield
    except (Exception, asyncio.CancelledError) as error:
        if run.is_read_only(call.tool.name) or did_nothing(call, error):
            raise
        cause = describe(error, run.lifetime.gate.withheld)
        doubt = InDoubt("outcome_unknown", f"{call.key} may have had its effect: {cause}")
        if isinstance(error, Exception):
            run.lifetime.gate.stop(doubt)
        run.lifetime.gate.shut(doubt)
        raise


async def make_call(run: Run, call: Call, perform: Perform) -> Any:
    """The tool's result, its earlier one, or a Notice. An exception from it has proved that nothing happened."""

    async def attempt() -> Any:
        run.usage(tool_calls=1)
        with doubt_stops(run, call):
            return await perform()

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


async def ask_approvers(run: Run, calls: Sequence[Call]) -> list[Notice | None]:
    """For each call, why it may not go on, if so. All are in the queue before the first is waited for."""
    for call in calls:
        await run.arequest_approval(call)
    return [denial(await run.aawait_approval(call)) for call in calls]


def denial(approval: Approval) -> Notice | None:
    return None if approval.proceed else not_made(f"an approver denied it. {approval.reason}".strip())


def spend_approval(run: Run, call: Call) -> Notice | None:
    """For a yes that only lets something start, so that no tool's permit follows to use it up."""
    try:
        run.call(call, lambda: {"allowed": call.call_id})
    except NotPermitted as error:
        return not_made(error.reason)
    return None


async def aspend_approval(run: Run, call: Call) -> Notice | None:
    return await off_loop(lambda _: spend_approval(run, call))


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
