"""The run and the attempt that the calling code is inside."""

import time
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from recovery_client.calls import Call
from recovery_client.errors import NotSent, UsageError
from recovery_client.link import Permit

if TYPE_CHECKING:
    from recovery_client.runs import Run


@dataclass
class Attempt:
    call: Call
    permit: Permit
    over: bool = False  # A task that the tool started may outlive it.
    inner: list[Call] = field(default_factory=list)  # The same call, as its other guards saw it.
    _let_through: set[object] = field(default_factory=set)

    @property
    def late(self) -> bool:
        return time.monotonic() >= self.permit.send_by

    def covers(self, call: Call) -> bool:
        """A tool that is protected twice, by its decorator and by a framework's hook, is one call. A retry is not."""
        if self.over or (self.call.key, self.call.tool.name) != (call.key, call.tool.name):
            return False
        if call.decorator in self._let_through or (call.decorator and call.decorator is self.call.decorator):
            raise UsageError(f"{call.key} was called again inside its own attempt, whose permit covers one request")
        self._let_through.add(call.decorator)
        self.inner.append(call)
        return True


RUN: ContextVar["Run | None"] = ContextVar("recovery_run", default=None)
CLAIMED: ContextVar["Run | None"] = ContextVar("recovery_claimed", default=None)
ATTEMPT: ContextVar[Attempt | None] = ContextVar("recovery_attempt", default=None)
STEP: ContextVar[str | None] = ContextVar("recovery_step", default=None)


def current_run() -> "Run":
    if run := RUN.get():
        return run
    raise UsageError("this must be called inside `with console.run(...)`; for a new thread, wrap it in run.bind()")


def current_call() -> Call | None:
    """The call that the calling code is performing, if any."""
    attempt = ATTEMPT.get()
    return attempt.call if attempt and not attempt.over else None


def stamp() -> str:
    """The marker to send with this call's request, as its idempotency key and in its metadata."""
    return _attempt().permit.stamp


def check_send_by() -> None:
    """For a tool that prepares at length: call it just before the request leaves. Raises NotSent if it is too late."""
    if _attempt().late:
        raise NotSent("the permit's send-by time has passed")


def _attempt() -> Attempt:
    if (attempt := ATTEMPT.get()) and not attempt.over:
        return attempt
    raise UsageError("this must be called inside a protected tool")
