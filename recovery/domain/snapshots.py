"""A snapshot: what a framework's own files show of one run, and how several snapshots of it relate."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Literal

import msgspec

from recovery.domain.records import Own, Record
from recovery.domain.values import Json, JsonObject, digest


class Shown(StrEnum):
    """The most that the files support about a call."""

    NOT_STARTED = "not_started"
    AWAITING_APPROVAL = "awaiting_approval"
    APPROVED = "approved"  # Approved in the framework, and provably not sent yet.
    REJECTED = "rejected"
    WITHHELD = "withheld"  # A decision file answered for it without running it, which says nothing of earlier attempts.
    FAILED = "failed"
    UNKNOWN = "outcome_unknown"
    COMPLETED = "completed"


class Call(msgspec.Struct, frozen=True, omit_defaults=True):
    call_id: str
    tool: str
    shown: Shown
    arguments: Json = {}
    plain_step: bool = False  # A node or executor whose arguments are not known: it matches no other action.
    gated: bool = False  # The framework paused it for approval at some point.
    result: Json = None  # What it returned, which stands as its receipt.
    supplied_receipt: Json = None  # The receipt, where a decision file supplied the result.
    error: str = ""
    at: datetime | None = None  # When it was sent or asked for approval; None where the files cannot tell.
    handle: JsonObject = {}  # What the framework's decision file needs to address it.
    # Filled in by `snapshot_record` and by masking.
    arguments_digest: str = ""
    result_digest: str = ""
    result_masked: bool = False


class Finding(msgspec.Struct, frozen=True):
    """Something that only this framework's reader can know, for one check of the resume test."""

    check: str
    result: Literal["fail", "unknown"]
    reason: str


class Snapshot(msgspec.Struct, frozen=True, omit_defaults=True):
    """It descends from another if that one's `ref` is among its `ancestors`, or is its own with less `progress`."""

    framework: str
    ref: str  # The framework's name for the newest saved state.
    sha256: str  # Of that state's content, so that a decision file can refuse a state that has moved.
    status: Literal["unfinished", "completed", "unrecoverable"]
    calls: list[Call] = []  # Oldest first, each call id once.
    ancestors: list[str] = []
    progress: int = 0
    at: datetime | None = None
    schema: str | None = None
    workflow_version: str | None = None
    owner: str | None = None
    reason: str = ""  # Why it stopped or cannot be recovered, where the files say.
    next_step: str | None = None
    usage: dict[str, float] = {}
    limits: dict[str, float] = {}
    findings: list[Finding] = []
    notes: list[str] = []  # Shown to the operator; they block nothing.
    handle: JsonObject = {}  # What the framework's decision file needs to address the run.

    def descends_from(self, other: "Snapshot") -> bool:
        return self.progress > other.progress if self.ref == other.ref else other.ref in self.ancestors


def snapshot_record(workflow: str, run: str, snapshot: Snapshot, *, at: datetime) -> Record:
    """The snapshot as a record, read `at` that time. Its identity is its content. Secrets are not masked yet."""
    calls = [
        msgspec.structs.replace(call, arguments_digest=digest(call.arguments), result_digest=digest(call.result))
        for call in snapshot.calls
    ]
    body = msgspec.to_builtins(msgspec.structs.replace(snapshot, calls=calls))
    return Record(workflow, run, str(Own.SNAPSHOT), at, digest(body), body)


class Seen(msgspec.Struct, frozen=True):
    """A stored snapshot, with its identity and the time when it was first read."""

    digest: str
    read_at: datetime
    snapshot: Snapshot


def seen(record: Record) -> Seen:
    return Seen(record.digest, record.at, msgspec.convert(record.body, Snapshot))


def oldest_first(snapshots: Iterable[Seen]) -> list[Seen]:
    """Ancestors before descendants, and the same order however they arrived."""
    unsorted = list(snapshots)
    depth = {one.digest: sum(one.snapshot.descends_from(other.snapshot) for other in unsorted) for one in unsorted}
    return sorted(unsorted, key=lambda one: (depth[one.digest], one.snapshot.progress, one.digest))


def tips(snapshots: list[Seen]) -> list[Seen]:
    """Those that no other supersedes. More than one means that they diverge."""
    newest = [one for one in snapshots if not any(other.snapshot.descends_from(one.snapshot) for other in snapshots)]
    return newest or snapshots
