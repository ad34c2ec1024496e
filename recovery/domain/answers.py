"""What a resumed worker is told about each action."""

from enum import StrEnum

import msgspec

from recovery.domain.values import Json


class Instruction(StrEnum):
    USE_RESULT = "use_result"
    DO = "do"
    SKIPPED = "skipped"
    REJECTED = "rejected"
    WAIT = "wait"


class Answer(msgspec.Struct, frozen=True):
    action: str
    tool: str
    call_id: str | None
    instruction: Instruction
    arguments: Json = None
    receipt: Json = None
    result: Json = None
    result_whole: bool = True  # False if the result was masked or not kept: it is then None, never a partial copy.
    approved: bool = False  # A valid approval covers the next attempt.
    first: bool = False  # To do again although the checkpoint is past it, so it comes before anything else.
    reason: str = ""
