"""Turns a function into a protected tool."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Collection
from typing import Any

from recovery_client.calls import Call, Tool
from recovery_client.context import current_run
from recovery_client.errors import UsageError
from recovery_client.grants import Answer
from recovery_client.values import Json, canonical

_NOT_KEPT = re.compile(r'\[masked\]|\{"bytes":\d+,"sha256":')
_JSON_TYPES = {"str", "int", "float", "bool", "None", "list", "dict", "Mapping", "Sequence", "Optional", "Union", "Any"}


class Protected:
    def __init__(self, tool: Tool, function: Callable[..., Any], ignore: Collection[str]) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise UsageError(f"{tool.name} is a generator, so nothing would show when its effect is complete")
        self.tool, self.function = tool, function
        self.is_async = inspect.iscoroutinefunction(function)
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters
        self._ignored = {*ignore, *({"self", "cls"} & set(list(parameters)[:1]))}
        self._rest = next((name for name, each in parameters.items() if each.kind == each.VAR_KEYWORD), None)
        unknown = (tool.key_arguments - (parameters.keys() - self._ignored)) | (set(ignore) - parameters.keys())
        if unknown and not self._rest:
            raise UsageError(f"{tool.name} has no recorded argument `{min(unknown)}`; check its `key` and `ignore`")

    def call(self, *args: Any, **kwargs: Any) -> Call:
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named = dict(bound.arguments)
        named |= named.pop(self._rest, {}) if self._rest else {}
        call = self.tool.call({name: value for name, value in named.items() if name not in self._ignored})
        ignored = [named.get(name) for name in self._ignored - {"self", "cls"}]
        return dataclasses.replace(call, decorator=self, ignored=ignored)

    def again(self, answer: Answer) -> tuple[Call, Callable[[], Any]]:
        """The call with its recorded arguments, provided that those are what the function was given."""
        if why := self._why_not_again(answer.arguments):
            raise UsageError(f"{answer.action} cannot be made from its recorded arguments: {why}; call it yourself")
        call = self.tool.call(answer.arguments, key=answer.action, call_id=answer.call_id)
        return dataclasses.replace(call, decorator=self), functools.partial(self.function, **answer.arguments)

    def _why_not_again(self, arguments: Json) -> str | None:
        try:
            bound = self._signature.bind(**arguments)
        except TypeError as error:
            return str(error)
        if not was_kept_whole(arguments):
            return "part of them was masked, or kept only as a hash"
        converted = [name for name in bound.arguments if not _takes_json(self._signature.parameters[name])]
        return f"only the JSON form of `{converted[0]}` was kept" if converted else None

    def wrapper(self) -> Callable[..., Any]:
        def blocking(*args: Any, **kwargs: Any) -> Any:
            return current_run().call(self.call(*args, **kwargs), lambda: self.function(*args, **kwargs))

        async def awaiting(*args: Any, **kwargs: Any) -> Any:
            return await current_run().acall(self.call(*args, **kwargs), lambda: self.function(*args, **kwargs))

        wrapper: Any = functools.wraps(self.function)(awaiting if self.is_async else blocking)
        wrapper.__recovery_tool__ = self.tool
        return wrapper  # type: ignore[no-any-return]


def was_kept_whole(arguments: Json) -> bool:
    return not _NOT_KEPT.search(canonical(arguments))


def _takes_json(parameter: inspect.Parameter) -> bool:
    if parameter.annotation is parameter.empty:
        return True
    words = parameter.annotation
    words = words if isinstance(words, str) else inspect.formatannotation(words)
    return set(re.findall(r"\w+", re.sub(r"Literal\[.*?\]", "", words))) <= _JSON_TYPES


def tool_of(function: object) -> Tool | None:
    """What `@console.tool` was told about this function, if it protects it."""
    return getattr(function, "__recovery_tool__", None)
