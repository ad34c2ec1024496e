"""A call: one action that an agent wants done, and how its outcome is to be read."""

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from recovery_client.errors import UsageError
from recovery_client.values import Json, JsonObject, as_text, checked_name, digest, encode, given, to_json

Key = str | Callable[[JsonObject], str] | None
Scope = Literal["run", "workflow"]
Refusals = type[Exception] | tuple[type[Exception], ...] | Callable[[Exception], bool]

MAX_ARGUMENT_BYTES = 2**20

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True)
class Tool:
    """What is the same for every call of one tool."""

    name: str
    _: KW_ONLY
    key: Key = None  # Such as "refund:{order.id}", or a function of the arguments. None: a digest of them all.
    scope: Scope = "run"
    step: str | None = None
    lookup: Json = None
    refusals: Refusals = ()  # The exceptions that prove that nothing happened, besides `Refusal`.
    receipt: Callable[[Any], object] | None = None  # The destination's proof, from what the tool returned.
    store: Callable[[Any], object] | None = None  # What to keep of what the tool returned.
    restore: Callable[[Json], Any] | None = None  # What to return for a result that was kept.
    from_receipt: Callable[[Json], Any] | None = None  # What to return when only the receipt is known.

    def __post_init__(self) -> None:
        checked_name(self.name, "a tool's name")
        if self.scope not in ("run", "workflow"):
            raise UsageError(f'the scope of {self.name} must be "run" or "workflow"')

    def call(
        self,
        arguments: Mapping[str, object],
        *,
        key: str | None = None,
        call_id: str | None = None,
        step: str | None = None,
    ) -> "Call":
        """`key` is taken as it is, in place of the tool's own."""
        plain = to_json(arguments, f"{self.name}'s arguments")
        if len(encode(plain)) > MAX_ARGUMENT_BYTES:
            raise UsageError(f"{self.name}'s arguments are larger than the limit of {MAX_ARGUMENT_BYTES} bytes")
        key = checked_name(self._key(plain) if key is None else key, f"the key of {self.name}")
        return Call(self, key, plain, call_id, step or self.step)

    def _key(self, arguments: JsonObject) -> str:
        if self.key is None:
            return f"{self.name}:{digest(arguments)[:24]}"
        if callable(self.key):
            return self.key(arguments)
        return _PLACEHOLDER.sub(lambda found: self._part(found[1], arguments), self.key)

    def _part(self, path: str, value: Json) -> str:
        for name in path.split("."):
            if not isinstance(value, dict) or name not in value:
                raise UsageError(f"the key of {self.name} needs {{{path}}}, which is not among its arguments")
            value = value[name]
        return as_text(value)

    @property
    def key_arguments(self) -> set[str]:
        paths = _PLACEHOLDER.findall(self.key) if isinstance(self.key, str) else []
        return {path.partition(".")[0] for path in paths}

    def is_refusal(self, error: Exception) -> bool:
        if isinstance(self.refusals, type | tuple):
            return isinstance(error, self.refusals)
        return self.refusals(error)


@dataclass(frozen=True)
class Call:
    """Made by `Tool.call`."""

    tool: Tool
    key: str
    arguments: JsonObject = field(repr=False)
    call_id: str | None = None
    step: str | None = None
    decorator: object = field(default=None, repr=False, compare=False)  # The one that made it, if no hook did.
    ignored: object = field(default=None, repr=False, compare=False)  # The arguments that are not recorded.

    def plan(self) -> JsonObject:
        """The fields of its `action.planned` and `action.dispatched` records."""
        return given(
            action=self.key,
            tool=self.tool.name,
            arguments=self.arguments,
            step=self.step,
            call_id=self.call_id,
            scope="workflow" if self.tool.scope == "workflow" else None,
            lookup=to_json(self.tool.lookup, f"{self.tool.name}'s lookup"),
        )
