"""Plain nodes and the functional API's tasks, which no middleware sees."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn, TypedDict, TypeVar, Unpack, cast

from langgraph.func import task
from langgraph.runtime import get_runtime

from recovery_client.agent_loops.calls import doubt_stops
from recovery_client.calls import Call, Key, Refusals, Scope, Tool
from recovery_client.context import current_run
from recovery_client.errors import NotPermitted, Rejected, RunStopped, Skipped, UsageError
from recovery_client.langgraph.outcomes import keep_value, restore_value
from recovery_client.tools import Protected
from recovery_client.values import Json

F = TypeVar("F", bound=Callable[..., Any])
Declined = Callable[[NotPermitted], object]

_UPDATE = "langgraph_update"


class ToolOptions(TypedDict, total=False):
    """As for `Tool`."""

    key: Key
    scope: Scope
    lookup: Json
    refusals: Refusals
    receipt: Callable[[Any], object]
    store: Callable[[Any], object]
    restore: Callable[[Json], Any]
    from_receipt: Callable[[Json], Any]


def protected_node(
    *,
    arguments: Sequence[str] | Callable[[Any], Mapping[str, object]],
    name: str | None = None,
    declined: Declined = lambda _: None,
    **options: Unpack[ToolOptions],
) -> Callable[[F], F]:
    """Makes a node one action, whose `arguments` are these fields of the state, or a function of it.

    `from_receipt` gives the node's update from what a look-up or a person reported, when its own was not kept.
    `declined` gives it when the node is skipped or rejected.
    """
    if isinstance(arguments, str):
        raise UsageError("a node's `arguments` must be a list of the state's fields, not one text")

    def protect(node: F) -> F:
        tool = _for_updates(_tool(name or node.__name__, options))

        def call(state: Any, *_: Any, **__: Any) -> Call:
            return tool.call(arguments(state) if callable(arguments) else _fields(state, arguments, tool))

        return cast(F, _guarded(node, call, declined))

    return protect


def protected_task(
    *, name: str | None = None, ignore: Collection[str] = (), **options: Unpack[ToolOptions]
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """In place of `@task`. A task that is skipped or rejected raises that in its entrypoint."""

    def protect(function: Callable[..., Any]) -> Callable[..., Any]:
        protected = Protected(_tool(name or function.__name__, options), function, ignore)
        return task(_guarded(function, protected.call, None))

    return protect


def _tool(name: str, options: ToolOptions) -> Tool:
    tool = Tool(name, **options)
    return replace(tool, store=tool.store or keep_value, restore=tool.restore or restore_value)


def _for_updates(tool: Tool) -> Tool:
    """A node's own result is marked, since what a look-up or a person reports is not an update to the state."""
    store, restore = tool.store or keep_value, tool.restore or restore_value
    from_receipt = tool.from_receipt or functools.partial(_no_update, tool.name)

    def update_from(kept: Json) -> object:
        return restore(kept[_UPDATE]) if isinstance(kept, dict) and _UPDATE in kept else from_receipt(kept)

    return replace(
        tool,
        receipt=tool.receipt or store,
        store=lambda update: {_UPDATE: store(update)},
        restore=update_from,
        from_receipt=from_receipt,
    )


def _fields(state: Any, names: Sequence[str], tool: Tool) -> dict[str, object]:
    try:
        return {name: state[name] if isinstance(state, Mapping) else getattr(state, name) for name in names}
    except (KeyError, AttributeError) as error:
        raise UsageError(f"the state lacks one of the `arguments` of {tool.name}: {error}") from None


def _no_update(name: str, receipt: Json) -> NoReturn:
    reason = f"{name} is done, but its update is not known; give the node `from_receipt` to make one"
    current_run().lifetime.gate.stop(RunStopped("result_withheld", reason))


def _guarded(function: Callable[..., Any], make: Callable[..., Call], declined: Declined | None) -> Callable[..., Any]:
    def call_for(*args: Any, **kwargs: Any) -> Call:
        place = get_runtime().execution_info
        return replace(make(*args, **kwargs), call_id=place.task_id if place else None)

    def instead(refusal: NotPermitted) -> object:
        if declined:
            return declined(refusal)
        raise refusal

    def blocking(*args: Any, **kwargs: Any) -> Any:
        run, call = current_run(), call_for(*args, **kwargs)

        def perform() -> Any:
            with doubt_stops(run, call):
                return function(*args, **kwargs)

        try:
            return run.call(call, perform)
        except (Skipped, Rejected) as refusal:
            return instead(refusal)

    async def awaiting(*args: Any, **kwargs: Any) -> Any:
        run, call = current_run(), call_for(*args, **kwargs)

        async def perform() -> Any:
            with doubt_stops(run, call):
                return await function(*args, **kwargs)

        try:
            return await run.acall(call, perform)
        except (Skipped, Rejected) as refusal:
            return instead(refusal)

    return functools.wraps(function)(awaiting if inspect.iscoroutinefunction(function) else blocking)
