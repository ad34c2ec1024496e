"""A run, as the process that holds it sees it."""

import dataclasses
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, Unpack, cast

from recovery_client.calls import Call
from recovery_client.checkpoints import CheckpointFields, Checkpoints
from recovery_client.context import ATTEMPT, RUN, STEP, current_call
from recovery_client.errors import Rejected, ResultWithheld, RunStopped, Skipped, UsageError
from recovery_client.gate import Gate
from recovery_client.grants import Answer, Grant
from recovery_client.lifetime import Lifetime
from recovery_client.link import Approval
from recovery_client.tools import Protected
from recovery_client.values import Json, checked_name, given, to_json, valid_text
from recovery_client.waiting import Check, carry_on, off_loop, on_event_loop

P = ParamSpec("P")
T = TypeVar("T")


class Run:
    """Safe to share between threads and tasks. A method that waits for the console has an async twin, named `a...`."""

    def __init__(
        self, gate: Gate, tools: Mapping[str, Protected], version: str, workspace: Path, grant: Grant | None = None
    ) -> None:
        self.workflow, self.name, self.epoch = gate.link.workflow, gate.link.run, gate.link.epoch
        self.version, self.workspace, self.grant = version, workspace, grant
        self.result: Json = None  # Reported when the run completes.
        self.entered = False
        self.lifetime = Lifetime(gate, grant)
        self._gate, self._link, self._tools = gate, gate.link, tools
        self._last = (grant.checkpoint if grant else None) or {}
        self._checkpoints = Checkpoints(workspace, self._last, grant.completed_steps if grant else [])
        self._count = 0
        self._lock = threading.Lock()

    @property
    def permissions(self) -> list[str]:
        return list(self._link.permissions)

    @property
    def completed_steps(self) -> list[str]:
        return list(self._checkpoints.steps)

    @property
    def carried(self) -> Mapping[str, Json]:
        """The fields that the next checkpoint keeps unless it is given others."""
        return self._checkpoints.carried

    @property
    def refreshing(self) -> bool:
        return self.grant is not None and self.grant.kind == "refresh"

    def is_read_only(self, tool: str) -> bool:
        return tool in self._link.read_only_tools

    def check(self) -> None:
        """Raise RunStopped if the run is known to be fenced or must stop. For long work between calls."""
        self._gate.check()

    def call(self, call: Call, perform: Callable[[], T]) -> T:
        """Get a permit, call `perform` and record how it ended; or return the earlier result without calling it."""
        if self._is_being_performed(call):
            return perform()
        with self.active():
            return cast(T, self._gate.call(_in_step(call), perform))

    async def acall(self, call: Call, perform: Callable[[], Awaitable[T]]) -> T:
        if self._is_being_performed(call):
            return await perform()
        with self.active():
            return cast(T, await self._gate.acall(_in_step(call), perform))

    def _is_being_performed(self, call: Call) -> bool:
        self._link.require_own_process()
        attempt = ATTEMPT.get()
        return attempt is not None and attempt.covers(call)

    def plan(self, call: Call) -> None:
        """Say that this call is intended. A resume then lists it as to do."""
        self._gate.plan(_in_step(call))

    def request_approval(self, call: Call) -> Approval:
        """Put a planned call before the approvers, whether or not policy asks for that, and say how it stands."""
        return self._gate.request_approval(_in_step(call), carry_on)

    async def arequest_approval(self, call: Call) -> Approval:
        return await off_loop(lambda check: self._gate.request_approval(_in_step(call), check))

    def await_approval(self, call: Call, *, timeout: float | None = None) -> Approval:
        """Request it and wait for the answer. Raises ApprovalPending after `timeout`, or the console's default."""
        return self._gate.await_approval(_in_step(call), timeout, carry_on)

    async def aawait_approval(self, call: Call, *, timeout: float | None = None) -> Approval:
        return await off_loop(lambda check: self._gate.await_approval(_in_step(call), timeout, check))

    @property
    def to_do_first(self) -> list[Answer]:
        """The grant's actions that lie behind the checkpoint and are still to do. The run cannot complete with any."""
        return self.lifetime.to_do_first

    def do_first(self) -> None:
        """Do those with the console's protected tools. For code that skips what the checkpoint calls done."""
        for answer in self.to_do_first:
            call, perform = self._again(answer)
            if self._tools[answer.tool].is_async:
                raise UsageError(f"{answer.tool} is async, so use `await run.ado_first()`")
            with suppress(Skipped, Rejected, ResultWithheld):
                self.call(call, perform)

    async def ado_first(self) -> None:
        for answer in self.to_do_first:
            call, perform = self._again(answer)
            with suppress(Skipped, Rejected, ResultWithheld):
                if self._tools[answer.tool].is_async:
                    await self.acall(call, perform)
                else:
                    await self._call_off_loop(call, perform)

    async def _call_off_loop(self, call: Call, perform: Callable[[], object]) -> None:
        await off_loop(lambda _: self.call(call, perform))

    def _again(self, answer: Answer) -> tuple[Call, Callable[[], Any]]:
        if answer.tool not in self._tools:
            raise UsageError(f"{answer.action} must be done first, and no @console.tool is named {answer.tool}")
        return self._tools[answer.tool].again(answer)

    def checkpoint(self, **fields: Unpack[CheckpointFields]) -> None:
        """Save a point to resume from, and wait for the console to have it. On an event loop it is only queued."""
        self._checkpoint(fields, carry_on)

    async def acheckpoint(self, **fields: Unpack[CheckpointFields]) -> None:
        await off_loop(lambda check: self._checkpoint(fields, check))

    def _checkpoint(self, fields: CheckpointFields, cancelled: Check) -> None:
        self._check_open()
        # A refresh holds no permission with an effect, but the resume that follows it needs them.
        permissions = self._last.get("permissions", self.permissions) if self.refreshing else self.permissions
        defaults = {"objective": f"Finish run {self.name} of {self.workflow}", "permissions": permissions}
        with self._lock:
            body = self._checkpoints.build(fields, defaults)
            self._count += 1
            name = f"cp-{self.epoch}-{self._count}"
            self._link.add("checkpoint", {"checkpoint": name, "workflow_version": self.version, **body})
        if self.refreshing:
            self._gate.stop(RunStopped("refreshed", "the refresh has written its checkpoint"))
        self._flush(cancelled)

    def step_completed(self, step: str) -> None:
        self._add("step.completed", step=checked_name(step, "a step's name"))
        with self._lock:
            self._checkpoints.steps[step] = None

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Calls inside belong to this step, which is reported as completed if the block ends without an exception."""
        token = STEP.set(checked_name(name, "a step's name"))
        try:
            yield
        finally:
            STEP.reset(token)
        self.step_completed(name)

    def usage(self, *, turns: int = 0, tokens: int = 0, tool_calls: int = 0, cost: float = 0) -> None:
        """Increments, which count against the run's limits at its next permit."""
        amounts = {"turns": turns, "tokens": tokens, "tool_calls": tool_calls, "cost": cost}
        if any(amount < 0 for amount in amounts.values()):
            raise UsageError("usage is counted in increments of zero or more")
        self._add("usage", **{name: amount for name, amount in amounts.items() if amount})

    def observe(self, name: str, value: object) -> None:
        """Report the present version of an input, or a value that a checkpoint verifies."""
        self._add("fact.observed", name=checked_name(name, "a fact's name"), value=value)

    def guardrail_tripped(self, guardrail: str) -> None:
        self._add("guardrail.tripped", guardrail=guardrail)

    def output_accepted(self, *, artifacts: Sequence[str] | None = None, inputs: object = None) -> None:
        """The final answer was accepted and may not be saved yet. A run that dies after this cannot be resumed."""
        self._add("output.accepted", **given(artifacts=artifacts, inputs=inputs))
        self.flush()

    async def aoutput_accepted(self, *, artifacts: Sequence[str] | None = None, inputs: object = None) -> None:
        await off_loop(lambda _: self.output_accepted(artifacts=artifacts, inputs=inputs))

    def flush(self) -> None:
        """Wait until the console has every record so far."""
        self._flush(carry_on)

    async def aflush(self) -> None:
        await off_loop(self._flush)

    def _flush(self, cancelled: Check) -> None:
        with self._gate.waiting(cancelled) as check:
            if not on_event_loop():
                self._link.flush(check)
                check()

    def stop(self, reason: str, *, unrecoverable: bool = False) -> None:
        """End this process's hold without completing the run, as when it pauses for a long approval."""
        fields = given(reason=valid_text(reason), unrecoverable=unrecoverable or None)
        self.lifetime.end("run.stopped", fields, 0 if on_event_loop() or current_call() else None)

    async def astop(self, reason: str, *, unrecoverable: bool = False) -> None:
        await off_loop(lambda _: self.stop(reason, unrecoverable=unrecoverable))

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make this the current run, where a framework does not pass the context on."""
        token = RUN.set(self)
        try:
            yield
        finally:
            RUN.reset(token)

    def bind(self, function: Callable[P, T]) -> Callable[P, T]:
        """The function, inside this run on whichever thread calls it. Tasks inherit the run by themselves."""
        if inspect.iscoroutinefunction(function):
            raise UsageError("bind() is for plain functions; in a coroutine use `with run.active()`")

        @functools.wraps(function)
        def bound(*args: P.args, **kwargs: P.kwargs) -> T:
            with self.active():
                return function(*args, **kwargs)

        return bound

    def _add(self, type: str, **fields: object) -> None:
        self._check_open()
        self._link.add(type, to_json(fields, type))

    def _check_open(self) -> None:
        """What has been done and used is still worth recording while the run is being stopped."""
        self._link.require_own_process()
        if self.lifetime.ended.is_set():
            self.check()


def _in_step(call: Call) -> Call:
    return call if call.step else dataclasses.replace(call, step=STEP.get())
