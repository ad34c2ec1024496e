"""Reads a pickle as a description of data. Nothing that it names is imported, looked up or called."""

import pickletools
import uuid
from dataclasses import dataclass, field
from typing import Any

from recovery.domain.errors import BadInput
from recovery.domain.values import Json, JsonObject

CLASS = "__class__"  # The key under which an object's fields give its `module:Class`.
MAX_PICKLE_DEPTH = 150
# References let a small pickle describe a huge value. Real ones expand to less than one unit for each byte.
MAX_EXPANSION = 16
_SMALLEST_BUDGET = 20_000
_CHARACTERS_PER_UNIT = 32
_MAX_INTEGER_BITS = 8192

_LITERALS = frozenset(
    {"BININT", "BININT1", "BININT2", "LONG1", "LONG4", "BINFLOAT", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"}
    | {"SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "BYTEARRAY8"}
)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_SHORT_TUPLES = {"EMPTY_TUPLE": 0, "EMPTY_LIST": 0, "EMPTY_SET": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


@dataclass(eq=False, slots=True)
class _Node:
    """Any container or object. Python's own would hash their keys, which a crafted pickle can make endless."""

    name: str = ""  # Of an object's class; empty for a plain container.
    arguments: Any = None
    state: Any = None
    items: list[Any] | None = None
    pairs: list[Any] | None = None  # Keys and values in turn.


@dataclass
class _Machine:
    stack: list[Any] = field(default_factory=list)
    marks: list[int] = field(default_factory=list)
    memo: dict[int, Any] = field(default_factory=dict)

    def take(self, count: int | None = None) -> list[Any]:
        """That many values, or all since the last mark."""
        start = self.marks.pop() if count is None else len(self.stack) - count
        if not 0 <= start <= len(self.stack):
            raise IndexError
        taken = self.stack[start:]
        del self.stack[start:]
        return taken

    def step(self, code: str, argument: Any) -> None:
        match code:
            case _ if code in _LITERALS:
                self.stack.append(argument)
            case "MEMOIZE":
                self.memo[len(self.memo)] = self.stack[-1]
            case "BINGET" | "LONG_BINGET":
                self.stack.append(self.memo[argument])
            case _ if code in _CONSTANTS:
                self.stack.append(_CONSTANTS[code])
            case "MARK":
                self.marks.append(len(self.stack))
            case "POP" | "POP_MARK":
                self.take(1 if code == "POP" else None)
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                self.build(code)

    def build(self, code: str) -> None:
        match code:
            case "EMPTY_DICT":
                self.stack.append(_Node(pairs=[]))
            case _ if code in _SHORT_TUPLES or code in ("TUPLE", "FROZENSET"):
                self.stack.append(_Node(items=self.take(_SHORT_TUPLES.get(code))))
            case "APPEND" | "APPENDS" | "ADDITEMS":
                added, target = self.take(1 if code == "APPEND" else None), self.stack[-1]
                target.items = target.items or []
                target.items += added
            case "SETITEM" | "SETITEMS":
                added, target = self.take(2 if code == "SETITEM" else None), self.stack[-1]
                target.pairs = target.pairs or []
                target.pairs += added
            case "STACK_GLOBAL":
                self.stack.append(":".join(part[:200] for part in self.take(2)))
            case "NEWOBJ" | "NEWOBJ_EX" | "REDUCE":
                maker, arguments, *_ = self.take(3 if code == "NEWOBJ_EX" else 2)
                self.stack.append(_Node(maker if isinstance(maker, str) else "callable", arguments))
            case "BUILD":
                (state,) = self.take(1)
                self.stack[-1].state = state
            case _:
                raise BadInput(f"a pickled value uses the opcode {code}, which the framework does not write")


def read_pickle(data: bytes) -> Json:
    """Sequences become lists, an enum its value, and any other object a table of its fields and its CLASS."""
    machine = _Machine()
    try:
        for opcode, argument, _ in pickletools.genops(data):
            machine.step(opcode.name, argument)
        (top,) = machine.stack
        return _Expansion(_SMALLEST_BUDGET + MAX_EXPANSION * len(data)).value(top)
    except BadInput:
        raise
    except (ValueError, LookupError, AttributeError, TypeError, OverflowError):
        raise BadInput("a pickled value is damaged or cut short") from None


class _Expansion:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.inside: set[_Node] = set()

    def value(self, item: Any) -> Json:
        self.budget -= 1 + (len(item) // _CHARACTERS_PER_UNIT if isinstance(item, str | bytes | bytearray) else 0)
        if self.budget < 0:
            raise BadInput(f"a pickled value expands to more than the limit of {MAX_EXPANSION} values for each byte")
        if isinstance(item, bytes | bytearray):
            return item.decode(errors="backslashreplace")
        if isinstance(item, int) and item.bit_length() > _MAX_INTEGER_BITS:
            return hex(item)
        if not isinstance(item, _Node):
            return item
        if item in self.inside:
            return "[refers to itself]"
        if len(self.inside) >= MAX_PICKLE_DEPTH:
            raise BadInput(f"a pickled value is nested deeper than the limit of {MAX_PICKLE_DEPTH} levels")
        self.inside.add(item)
        value = self.node(item)
        self.inside.remove(item)
        return value

    def node(self, node: _Node) -> Json:
        if node.items is not None:
            return [self.value(item) for item in node.items]
        if node.pairs is not None:
            values = [self.value(item) for item in node.pairs]
            return {str(key): value for key, value in zip(values[::2], values[1::2], strict=True)}
        if node.name in ("datetime:date", "datetime:datetime"):
            return _date(*node.arguments.items[:1])
        arguments, state = self.value(node.arguments), self.value(node.state)
        if state is None and len(arguments) == 1:
            return arguments[0]
        fields = _fields(state) | ({"arguments": arguments} if arguments and state is None else {})
        return str(uuid.UUID(int=fields["int"])) if node.name == "uuid:UUID" else {**fields, CLASS: node.name}


def _fields(state: Json) -> JsonObject:
    if isinstance(state, list) and len(state) == 2 and all(isinstance(part, dict | None) for part in state):
        return (state[0] or {}) | (state[1] or {})  # A class with slots.
    if isinstance(state, dict):
        inner = state.get("__dict__")  # Pydantic.
        return inner if isinstance(inner, dict) else state
    return {} if state is None else {"state": state}


def _date(packed: bytes) -> str:
    day = f"{packed[0] * 256 + packed[1]:04}-{packed[2] & 0x7F:02}-{packed[3]:02}"
    return f"{day}T{packed[4]:02}:{packed[5]:02}:{packed[6]:02}" if len(packed) > 4 else day
