"""The gate that a run's calls pass: permit, send, result. Once the run must stop, it stays shut."""

import inspect
import logging
import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from recovery_client import errors
from recovery_client.calls import Call
from recovery_client.context import ATTEMPT, Attempt
from recovery_client.link import Approval, Link, Permit
from recovery_client.results import completion, earlier_result, result_type
from recovery_client.values import JsonObject, describe, digest
from recovery_client.waiting import Check, carry_on, off_loop, pause
from recovery_client.withheld import texts_in

log = logging.getLogger("recovery_client")

FIRST_POLL_SECONDS = 0.2
LONGEST_POLL_SECONDS = 2.0
MAX_LATE_PERMITS = 3

_NO_APPROVAL = "an approver must agree to it first"
_DECLINED = {"skipped": errors.Skipped, "rejected": errors.Rejected}
_SHUT_OUT = {"unauthenticated", "forbidden", "not_holder"}
_ONLY_THIS_CALL = {"tool_disabled", "permission", "arguments_changed", "key_changed", "out_of_order", "lapsed"}


class Gate:
    def __init__(self, link: Link, *, patience: float, approval_wait: float | None) -> None:
        self.link = link
        self.halt: errors.RunStopped | None = None
        self.halt_raised = False
        self.answered: set[str] = set()  # The keys that were done, or that need not be.
        self.done: set[str] = set()  # The keys that are known to have a receipt.
        self.withheld: frozenset[str] = frozenset()  # Masked in the text of every exception that is recorded.
        self._patience, self._approval_wait = patience, approval_wait
        self._planned: dict[str, str] = {}
        self._in_hand = 0
        self._idle = threading.Condition()

    def withhold(self, value: object) -> None:
        with self._idle:
            self.withheld |= set(texts_in(value))

    def shut(self, reason: errors.RunStopped) -> None:
        self.halt = self.halt or reason

    def fence(self) -> None:
        self.shut(errors.Fenced("fenced", f"run {self.link.run} was stopped, ended or given to another worker"))

    def check(self) -> None:
        self.link.require_own_process()
        if self.link.fenced:
            self.fence()
        if self.halt:
            self.halt_raised = True
            raise type(self.halt)(self.halt.code, self.halt.reason)

    def stop(self, reason: errors.RunStopped) -> NoReturn:
        self.shut(reason)
        self.halt_raised = True
        raise reason

    @contextmanager
    def waiting(self, cancelled: Check) -> Iterator[Check]:
        """Gives the check for a wait on the console, and shuts the gate if that wait is in vain."""

        def check() -> None:
            cancelled()
            self.check()

        try:
            check()
            yield check
        except (errors.Unreachable, errors.ApprovalPending) as error:
            self.stop(error)
        except errors.ConsoleError as error:
            if error.code in _SHUT_OUT:
                self.stop(errors.RunStopped(error.code, error.detail))
            raise

    def wait_until_idle(self, seconds: float | None) -> bool:
        with self._idle:
            return self._idle.wait_for(lambda: not self._in_hand, seconds)

    def call(self, call: Call, perform: Callable[[], Any]) -> Any:
        while isinstance(attempt := self._begin(call, carry_on), Attempt):
            if self._may_send(attempt):
                with self._performing(attempt):
                    result = _finished(call, perform())
                return self._completed(attempt, result)
        return earlier_result(call, attempt)

    async def acall(self, call: Call, perform: Callable[[], Awaitable[Any]]) -> Any:
        while isinstance(attempt := await off_loop(lambda check: self._begin(call, check), self._give_up), Attempt):
            if self._may_send(attempt):
                with self._performing(attempt):
                    result = _finished(call, await perform())
                return self._completed(attempt, result)
        return earlier_result(call, attempt)

    def _begin(self, call: Call, cancelled: Check) -> Attempt | Permit:
        """An attempt in hand, or the answer that the action is already done."""
        polls, approver_polls, late = _polls(self._patience), _polls(self._approval_wait), 0
        # The approver has answered by then, so a short `approval_wait` is no reason to leave.
        probe_polls = _polls(None if self._approval_wait is None else max(self._approval_wait, self._patience))
        with self.waiting(cancelled) as check:
            while True:
                permit = self._ask(call, check)
                if permit.answer == "go" and not (attempt := Attempt(call, permit)).late:
                    return attempt
                if permit.answer == "already_done":
                    self.answered.add(call.key)
                    self.done.add(call.key)
                    return permit
                if permit.answer == "go" or permit.code == "lapsed":
                    self._give_up(attempt if permit.answer == "go" else permit)
                    if (late := late + 1) == MAX_LATE_PERMITS:
                        raise errors.Unreachable("lapsed", f"{late} permits for {call.key} came too late to be used")
                elif permit.answer == "needs_approval":
                    self._await(call, probe_polls if permit.code == "probing" else approver_polls, permit.reason, check)
                elif permit.code == "in_flight" and self.link.can_wait and (seconds := next(polls, None)):
                    pause(seconds, check)
                else:
                    self._refuse(call, permit)

    def _ask(self, call: Call, check: Check) -> Permit:
        """The call counts as in hand from before the request, so that a stop cannot slip in ahead of its answer."""
        self._count(+1)
        permit = None
        try:
            check()
            permit = self.link.permit(call.plan(), check)
            return permit
        finally:
            if not permit or permit.answer != "go":
                self._count(-1)

    def _refuse(self, call: Call, permit: Permit) -> NoReturn:
        if permit.answer == "in_doubt":
            self.stop(errors.InDoubt(permit.code, f"{call.key} is in doubt: {permit.reason}"))
        if permit.code in _DECLINED:
            self.answered.add(call.key)
            raise _DECLINED[permit.code](call.key, permit.code, permit.reason)
        if permit.code in _ONLY_THIS_CALL:
            raise errors.NotPermitted(call.key, permit.code, permit.reason)
        kind = errors.Fenced if permit.code in ("fenced", "ended") else errors.RunStopped
        self.stop(kind(permit.code, permit.reason))

    def _may_send(self, attempt: Attempt) -> bool:
        if attempt.late or self.halt or self.link.fenced:
            self._give_up(attempt)
            return False
        return True

    def _give_up(self, attempt: Attempt | Permit) -> None:
        if isinstance(attempt, Attempt):
            self._settle(attempt, "action.not_sent", {})

    @contextmanager
    def _performing(self, attempt: Attempt) -> Iterator[None]:
        token = ATTEMPT.set(attempt)
        try:
            yield
        except BaseException as error:
            type = result_type(attempt.call, error)
            if type == "action.failed":
                self.answered.add(attempt.call.key)
            self.withhold([call.ignored for call in (attempt.call, *attempt.inner)])
            self._settle(attempt, type, {} if type == "action.not_sent" else {"error": describe(error, self.withheld)})
            raise
        finally:
            ATTEMPT.reset(token)

    def _completed(self, attempt: Attempt, result: Any) -> Any:
        read_only = attempt.call.tool.name in self.link.read_only_tools
        self.answered.add(attempt.call.key)
        if not read_only:
            self.done.add(attempt.call.key)
        self._settle(attempt, "action.completed", completion(attempt.call, result, read_only=read_only))
        return result

    def _settle(self, attempt: Attempt, type: str, fields: JsonObject) -> None:
        attempt.over = True
        try:
            self.link.add(type, {"action": attempt.call.key, "dispatch": attempt.permit.dispatch, **fields})
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        with self._idle:
            self._in_hand += change
            self._idle.notify_all()

    def plan(self, call: Call) -> None:
        self.check()
        plan = call.plan()
        if self._planned.get(call.key) != (fingerprint := digest(plan)):
            self.link.add("action.planned", plan)
            self._planned[call.key] = fingerprint

    def request_approval(self, call: Call, cancelled: Check) -> Approval:
        with self.waiting(cancelled) as check:
            if call.key in self.done:  # Planning it with other arguments would flag it. Its permit refuses those.
                return Approval("settled")
            self.plan(call)
            approval = self.link.approval(call.key, check)
            check()
            return approval

    def await_approval(self, call: Call, seconds: float | None, cancelled: Check) -> Approval:
        with self.waiting(cancelled) as check:
            approval = self.request_approval(call, cancelled)
            wait = self._approval_wait if seconds is None else seconds
            return self._await(call, _polls(wait), approval.reason, check) if approval.waiting else approval

    def _await(self, call: Call, polls: Iterator[float], why: str, check: Check) -> Approval:
        log.info("%s is waiting: %s.", call.key, why or _NO_APPROVAL)
        for interval in polls if self.link.can_wait else ():
            pause(interval, check)
            approval = self.link.approval(call.key, check)
            check()
            if not approval.waiting:
                return approval
            why = approval.reason
        raise errors.ApprovalPending("needs_approval", f"{call.key} is still waiting: {why or _NO_APPROVAL}")


def _polls(seconds: float | None) -> Iterator[float]:
    """Growing intervals, until that long after the first."""
    deadline, interval = time.monotonic() + (math.inf if seconds is None else seconds), FIRST_POLL_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        yield min(interval, left)
        interval = min(interval * 1.3, LONGEST_POLL_SECONDS)


def _finished(call: Call, result: Any) -> Any:
    """A receipt for work that has yet to run would be false."""
    if inspect.isawaitable(result) or inspect.isgenerator(result) or inspect.isasyncgen(result):
        if inspect.iscoroutine(result):
            result.close()
        raise errors.UsageError(f"{call.tool.name} returned unfinished work; protect the function that finishes it")
    return result
