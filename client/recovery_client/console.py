"""The client's front door."""

import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, Unpack

from recovery_client import shutdown, spool
from recovery_client.calls import Key, Refusals, Scope, Tool
from recovery_client.checkpoints import CheckpointFields
from recovery_client.context import CLAIMED
from recovery_client.drill import Drill, DrillLink
from recovery_client.errors import RunStopped, Unreachable, UsageError
from recovery_client.gate import Gate
from recovery_client.grants import Grant
from recovery_client.holding import Holding
from recovery_client.journal import Journal, read_decision
from recovery_client.link import Link
from recovery_client.live import LiveLink, new_process
from recovery_client.runs import Run
from recovery_client.tools import Protected
from recovery_client.transport import Transport
from recovery_client.values import Json, JsonObject, checked_name, given, to_json
from recovery_client.waiting import Check

P = ParamSpec("P")
T = TypeVar("T")
Folder = str | os.PathLike[str]

SWEEP_SECONDS = 5.0


class Console:
    """A console at `url` (RECOVERY_URL, with RECOVERY_TOKEN), or with no server a `journal` file (RECOVERY_JOURNAL).

    `patience` is how many seconds to keep trying an unreachable console, and `approval_wait` how many to wait for an
    approver (None: no limit). `read_only_tools` stands in for policy, which a journal file does not have.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        journal: Folder | None = None,
        spool_folder: Folder | None = None,
        patience: float = 300,
        approval_wait: float | None = 3600,
        read_only_tools: Collection[str] = (),
    ) -> None:
        self.drill = Drill.from_environment()
        if self.drill:  # Whatever the code names, a drilled agent must not reach the real console or its spool.
            url, token, journal, spool_folder = self.drill.url, None, None, None
        if not (url or journal):
            url, journal = os.environ.get("RECOVERY_URL"), os.environ.get("RECOVERY_JOURNAL")
        if bool(url) == bool(journal):
            raise UsageError("set either RECOVERY_URL, for a console, or RECOVERY_JOURNAL, for a file and no server")
        self.patience, self.approval_wait = patience, approval_wait
        self.spool_folder = Path(spool_folder or os.environ.get("RECOVERY_SPOOL") or spool.default_folder()).absolute()
        self._journal = Journal(Path(journal).absolute(), frozenset(read_only_tools)) if journal else None
        token = (token or os.environ.get("RECOVERY_TOKEN", "")).strip()
        self._transport = Transport(url, token, patience) if url else None
        self._tools: dict[str, Protected] = {}
        self._sweep_due = 0.0
        shutdown.install()

    @property
    def transport(self) -> Transport:
        if not self._transport:
            raise UsageError("this needs a console (RECOVERY_URL); with a journal file, use apply_decision()")
        return self._transport

    def tool(
        self,
        *,
        key: Key = None,
        name: str | None = None,
        scope: Scope = "run",
        step: str | None = None,
        lookup: Json = None,
        ignore: Collection[str] = (),
        refusals: Refusals = (),
        receipt: Callable[[Any], object] | None = None,
        store: Callable[[Any], object] | None = None,
        restore: Callable[[Json], Any] | None = None,
        from_receipt: Callable[[Json], Any] | None = None,
    ) -> Callable[[Callable[P, T]], Callable[P, T]]:
        """Protect a function, plain or async. `ignore` names arguments that are not recorded; see `Tool` for others."""

        def protect(function: Callable[P, T]) -> Callable[P, T]:
            tool = Tool(
                name or function.__name__,
                key=key,
                scope=scope,
                step=step,
                lookup=lookup,
                refusals=refusals,
                receipt=receipt,
                store=store,
                restore=restore,
                from_receipt=from_receipt,
            )
            protected = self._tools[tool.name] = Protected(tool, function, ignore)
            return protected.wrapper()

        return protect

    def tool_named(self, name: str) -> Tool | None:
        """What `tool` was told about it. For a framework's hook that has only the name."""
        return self._tools[name].tool if name in self._tools else None

    def run(
        self,
        workflow: str,
        run: str,
        *,
        version: str,
        owner: str | None = None,
        limits: Mapping[str, float] | None = None,
        workspace: Folder | None = None,
        **checkpoint: Unpack[CheckpointFields],
    ) -> Holding:
        """For `with` or `async with`. Starts the run, with a first checkpoint of these fields.

        Inside a grant for this run it goes on in the claimed epoch, from the checkpoint that was reviewed.
        """
        names = checked_name(workflow, "a workflow's name"), checked_name(run, "a run's name")
        started = given(workflow_version=checked_name(version, "a version"), owner=owner, limits=to_json(limits))

        def open(check: Check) -> Run:
            held = _claimed(*names) or self._start(*names, started, workspace, checkpoint.get("permissions", ()), check)
            held.entered = True
            try:
                if not held.grant or held.grant.kind == "new_run":
                    held.checkpoint(**_opening(held, checkpoint))
            except BaseException as error:
                held.lifetime.fail(error, 0)
                raise
            return held

        return Holding(open, self.patience)

    def _start(
        self,
        workflow: str,
        run: str,
        fields: JsonObject,
        workspace: Folder | None,
        permissions: Sequence[str],
        check: Check,
    ) -> Run:
        if self._journal:
            written, grant = self._journal.start(workflow, run, fields)
            written.permissions = grant.permissions if grant else permissions
            return self.hold(written, fields["workflow_version"], workspace, grant)
        link = self.link(new_process(), workflow, run)
        self.sweep_spool()
        link.start(fields, check)
        return self.hold(link, fields["workflow_version"], workspace)

    def link(self, process: str, workflow: str, run: str) -> LiveLink:
        spool.prepare(self.spool_folder)
        if self.drill:
            return DrillLink(self.drill, self.transport, self.spool_folder, process, workflow, run)
        return LiveLink(self.transport, self.spool_folder, process, workflow, run)

    def hold(self, link: Link, version: str, workspace: Folder | None, grant: Grant | None = None) -> Run:
        gate = Gate(link, patience=self.patience, approval_wait=self.approval_wait)
        return Run(gate, self._tools, version, Path(workspace or ".").absolute(), grant)

    def deliver_spool(self, *, patience: float | None = None) -> int:
        """Send what ended processes left in the spool. Returns how many records were new to the console."""
        return spool.deliver_orphans(self.spool_folder, self.transport, patience)

    def sweep_spool(self) -> None:
        """Try that once, unless it was tried a moment ago. Each run's start does so, and a worker between grants."""
        if (now := time.monotonic()) >= self._sweep_due:
            self._sweep_due = now + SWEEP_SECONDS
            with suppress(Unreachable):
                self.deliver_spool(patience=0)

    @contextmanager
    def apply_decision(self, path: Folder, *, version: str, workspace: Folder | None = None) -> Iterator[Grant]:
        """Journal-file mode's claim: inside it, `console.run` goes on as the console's JSON decision file says."""
        if not self._journal:
            raise UsageError("a decision file is for a journal file; with a console, a Worker claims the grant")
        grant = read_decision(Path(path))
        link = self._journal.apply(grant, checked_name(version, "a version"))
        link.permissions = grant.permissions
        with claimed(self.hold(link, version, workspace, grant)):
            yield grant

    def close(self) -> None:
        if self._transport:
            self._transport.close()


@contextmanager
def claimed(run: Run) -> Iterator[None]:
    """Offers the run to `Console.run`, and sees to it that its epoch ends."""
    token = CLAIMED.set(run)
    try:
        yield
    except BaseException as error:
        run.lifetime.fail(error, 0)
        if not (isinstance(error, RunStopped) and error.code == "refreshed"):
            raise
    else:
        run.stop("the application returned without entering `console.run` for this run")
    finally:
        CLAIMED.reset(token)


def _claimed(workflow: str, name: str) -> Run | None:
    """A successor answers to any name, since the application knows its work by the first run's."""
    run = CLAIMED.get()
    if run and run.grant and not run.entered and run.workflow == workflow and (run.name == name or run.grant.parent):
        return run
    return None


def _opening(run: Run, given: CheckpointFields) -> CheckpointFields:
    fields = given.copy()
    if "next_action" not in fields and not fields.get("pending_steps"):
        fields["next_action"] = {"step": "start"}
    if run.grant:
        fields.pop("permissions", None)
    return fields
