"""Journal-file mode: the same records, written to a file that one process holds while it has a run open."""

import dataclasses
import json
import os
import threading
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from recovery_client.disk import LineFile
from recovery_client.errors import RunExists, UsageError
from recovery_client.grants import Grant
from recovery_client.history import DECISION, History, RunHistory
from recovery_client.link import Approval, Link, Permit
from recovery_client.values import JsonObject, describe, given
from recovery_client.waiting import Check


class Journal:
    def __init__(self, path: Path, read_only_tools: Collection[str]) -> None:
        self.path, self.read_only_tools = path, read_only_tools
        self.history = History()
        self.open_runs: set[tuple[str, str]] = set()
        self._lock = threading.RLock()
        self._file: LineFile | None = None
        self._holder = 0  # The process that locked the file. A forked child shares the lock, but not the history.

    @contextmanager
    def held(self) -> Iterator[None]:
        if self._file and self._holder != os.getpid():
            raise self._taken()
        with self._lock:
            try:
                if not self._file:
                    self._load()
                yield
            finally:
                if self._file and not self.open_runs:
                    self._file.close()
                    self._file = None

    def _taken(self) -> UsageError:
        return UsageError(f"another process is writing {self.path}; give each a journal of its own")

    def _load(self) -> None:
        self._holder = os.getpid()
        try:
            self._file, self.history = LineFile(self.path), History()
            for record in self._file.read():
                self.history.take(record)
        except BlockingIOError:
            raise self._taken() from None
        except (OSError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"cannot use {self.path} as a journal: {describe(error)}") from None

    def write(self, record: JsonObject) -> None:
        if not self._file:
            raise UsageError("the journal is not held")
        self._file.append(record)
        self.history.take(record)
        self._file.sync()

    def start(self, workflow: str, run: str, fields: JsonObject) -> tuple["JournalLink", Grant | None]:
        """No console can grant a restart here, so a run that the journal knows goes on in a new epoch."""
        with self.held():
            known = self.history.runs.get((workflow, run))
            if not known:
                return self._open(workflow, run, 1, "run.started", fields), None
            if known.ended or not known.checkpoint:
                why = "has ended" if known.ended else "has no checkpoint"
                raise RunExists(f"run {run} of {workflow} is in {self.path} and {why}; give new work a name of its own")
            grant = _restart(workflow, run, known, known.checkpoint)
            opening = {"checkpoint": known.checkpoint["checkpoint"], "workflow_version": fields["workflow_version"]}
            return self._open(workflow, run, grant.epoch, "run.resumed", opening), grant

    def apply(self, grant: Grant, version: str) -> "JournalLink":
        with self.held():
            known = self.history.runs.get((grant.workflow, grant.run))
            if (known.epoch if known else 0) != grant.epoch - 1:
                raise UsageError(f"{self.path} is not where the decision left it: it was applied, or the run has moved")
            saved = known.checkpoint["checkpoint"] if known and known.checkpoint else None
            if grant.kind == "new_run":
                type, fields = "run.started", given(parent=grant.parent)
            elif saved == (grant.checkpoint or {}).get("checkpoint"):
                type, fields = "run.resumed", {"checkpoint": saved, "grant": grant.id}
            else:
                raise UsageError(f"{self.path} has a checkpoint that the console has not seen; import it again")
            link = self._open(grant.workflow, grant.run, grant.epoch, type, fields | {"workflow_version": version})
            # Kept in the journal, so that the answers outlast this process.
            link.add(DECISION, {"actions": [dataclasses.asdict(answer) for answer in grant.actions]})
            return link

    def _open(self, workflow: str, run: str, epoch: int, type: str, fields: JsonObject) -> "JournalLink":
        if (workflow, run) in self.open_runs:
            raise RunExists(f"run {run} of {workflow} is already open in this process")
        link = JournalLink(self, workflow, run, epoch)
        link.write(type, fields)
        self.open_runs.add((workflow, run))
        return link


class JournalLink(Link):
    can_wait = False

    def __init__(self, journal: Journal, workflow: str, run: str, epoch: int) -> None:
        super().__init__(workflow, run, epoch, seq=0)
        self._journal, self.read_only_tools = journal, journal.read_only_tools

    def add(self, type: str, fields: JsonObject) -> None:
        with self._journal.held():
            self.write(type, fields)

    def write(self, type: str, fields: JsonObject) -> None:
        self._journal.write(self._record(type, fields))

    def flush(self, check: Check) -> None:
        """Every record is on disk as soon as it is added."""

    def permit(self, dispatch: JsonObject, check: Check) -> Permit:
        with self._journal.held():
            if dispatch["tool"] in self.read_only_tools:
                permit = Permit("go", stamp=str(uuid.uuid4()))
            else:
                permit = self._journal.history.permit(self.workflow, self.run, dispatch)
            if permit.answer == "go":
                self.write("action.dispatched", dispatch | {"stamp": permit.stamp})
            return dataclasses.replace(permit, dispatch=self._seq)

    def approval(self, action: str, check: Check) -> Approval:
        with self._journal.held():
            known = self._journal.history.action(self.workflow, self.run, action)
            if known.settled and known.settled.code == "rejected":
                return Approval("denied", reason=known.settled.reason)
            if known.settled or known.open:
                return Approval("settled")
            if known.approved == known.signature:
                return Approval("granted")
            if not known.gated:
                self.write("approval.requested", {"approval": f"ap-{uuid.uuid4().hex[:12]}", "action": action})
            return Approval("pending")

    def close(self, type: str, fields: JsonObject, *, hurry: bool) -> None:
        with self._journal.held():
            self._journal.open_runs.discard((self.workflow, self.run))
            self.write(type, fields)


def _restart(workflow: str, run: str, known: RunHistory, checkpoint: JsonObject) -> Grant:
    return Grant.read(
        {"grant": "", "workflow": workflow, "run": run, "kind": "resume", "actions": list(known.first.values())},
        epoch=known.epoch + 1,
        checkpoint=checkpoint,
        permissions=checkpoint.get("permissions", []),
        completed_steps=list(dict.fromkeys([*checkpoint.get("completed_steps", []), *known.steps])),
        limits={},
    )


def read_decision(path: Path) -> Grant:
    try:
        return Grant.read(json.loads(path.read_bytes()))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"cannot read {path} as the console's JSON decision file: {describe(error)}") from None
