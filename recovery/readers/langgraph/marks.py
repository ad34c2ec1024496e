"""What a decision file leaves in a thread, so that a later read can tell its answers from a tool's own."""

from datetime import datetime
from typing import Annotated, TypeVar

import msgspec

from recovery.domain.answers import Instruction
from recovery.domain.snapshots import Shown
from recovery.domain.values import Json
from recovery.readers.langgraph.decoding import Unreadable, as_json, fields

# The channel of its own writes, and the key of a Mark in a tool message's `additional_kwargs` or a node's writes.
MARK = "recovery_console"

_T = TypeVar("_T")


class Mark(msgspec.Struct, frozen=True, omit_defaults=True):
    """An answer given for one call. `do` stands for a call that the file made again outside the graph."""

    instruction: Instruction
    result: Json = None
    receipt: Json = None
    returned: bool = False  # For `do`: it ended, with `result`.
    replaces: Shown | None = None  # It holds only while the thread itself shows this.

    @property
    def shown(self) -> Shown:
        if self.instruction is Instruction.DO:
            return Shown.COMPLETED if self.returned else Shown.UNKNOWN
        return Shown.COMPLETED if self.instruction is Instruction.USE_RESULT else Shown.WITHHELD


class Reply(msgspec.Struct, frozen=True):
    """An answer to a task's interrupt. LangGraph stores none that is addressed by id until the task ends."""

    value: Json
    earlier: int  # How many of its interrupts had been answered before.


class Applied(msgspec.Struct, frozen=True):
    """Written before a decision file lets anything run."""

    id: str  # Ordered by time among checkpoint ids.
    at: Annotated[datetime, msgspec.Meta(tz=True)]
    sent: list[str] = []  # Call ids.
    replies: dict[str, Reply] = {}  # By task id.
    marks: dict[str, Mark] = {}  # By call id, for answers that no message or write carries.
    call_ids: dict[str, str] = {}  # By task id, where the task's own id could not be worked out at the time.


def applied(value: Json) -> Applied:
    return _convert(value, Applied)


def mark_in(value: Json) -> Mark | None:
    return _convert(value[MARK], Mark) if MARK in fields(value) else None


def _convert(value: Json, kind: type[_T]) -> _T:
    try:
        return msgspec.convert(as_json(value), kind)
    except msgspec.ValidationError:
        raise Unreadable("what a decision file wrote in it is damaged") from None
