"""A link: one epoch's way to wherever its records go, a console or a journal file."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from recovery_client.errors import UsageError
from recovery_client.values import Json, JsonObject, timestamp
from recovery_client.waiting import Check, carry_on

RESULTS = frozenset({"action.completed", "action.failed", "action.uncertain", "action.not_sent"})


@dataclass(frozen=True)
class Permit:
    answer: Literal["go", "already_done", "in_doubt", "needs_approval", "refused"]
    code: str = ""
    reason: str = ""
    dispatch: int = 0
    stamp: str = ""
    send_by: float = math.inf  # On the monotonic clock.
    receipt: Json = None
    result: Json = None
    result_whole: bool = True


@dataclass(frozen=True)
class Approval:
    """`settled` means that the action needs no approval now: it is done, skipped or in doubt, and calling it tells."""

    status: Literal["pending", "granted", "denied", "revoked", "expired", "untrusted", "settled"]
    id: str | None = None
    reason: str = ""

    @property
    def waiting(self) -> bool:
        """An approver can still renew one that has expired or was revoked."""
        return self.status not in ("granted", "denied", "settled")

    @property
    def proceed(self) -> bool:
        """Whether to let a framework go on to the call. The call still needs its permit."""
        return self.status in ("granted", "settled")


class Link(ABC):
    can_wait = True  # Whether asking again can bring another answer.

    def __init__(self, workflow: str, run: str, epoch: int, seq: int) -> None:
        self.workflow, self.run, self.epoch = workflow, run, epoch
        self.filed_under = workflow  # The console's name for the workflow, which differs only in a drill.
        self.permissions: Sequence[str] = ()
        self.read_only_tools: Collection[str] = ()
        self.fenced = False
        self.on_fenced: Callable[[], None] = carry_on
        self._seq = seq
        self._pid = os.getpid()

    @property
    def inherited(self) -> bool:
        return os.getpid() != self._pid

    def require_own_process(self) -> None:
        """A forked child has only a copy of the sequence numbers and of what has been sent."""
        if self.inherited:
            raise UsageError(f"run {self.run} belongs to the parent process; use threads, or a run for each process")

    def _record(self, type: str, fields: JsonObject) -> JsonObject:
        """The next record. The caller holds the lock that keeps them in order."""
        record: JsonObject = {"workflow": self.filed_under, "run": self.run, "type": type, "at": timestamp()}
        if type != "fact.observed":
            self._seq += 1
            record |= {"epoch": self.epoch, "seq": self._seq}
        return record | fields

    @abstractmethod
    def add(self, type: str, fields: JsonObject) -> None:
        """Never waits for the network. An attempt's result is on disk when this returns."""

    @abstractmethod
    def flush(self, check: Check) -> None:
        """Wait until all that was added has arrived."""

    @abstractmethod
    def permit(self, dispatch: JsonObject, check: Check) -> Permit: ...

    @abstractmethod
    def approval(self, action: str, check: Check) -> Approval: ...

    @abstractmethod
    def close(self, type: str, fields: JsonObject, *, hurry: bool) -> None:
        """Write the epoch's last record."""
