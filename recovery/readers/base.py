"""What every reader is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Protocol

from recovery.domain.answers import Answer
from recovery.domain.policy import Policy
from recovery.domain.records import Record
from recovery.domain.snapshots import Snapshot
from recovery.domain.values import Json, JsonObject
from recovery.readers.choices import Choices

Warn = Callable[[str], None]
Skip = Callable[[str, str], bool]  # Whether a run need not be read, given its name and its `FoundRun.stamp`.


def skip_none(run: str, stamp: str) -> bool:
    return False


class Watch(Protocol):
    """What a source remembers of the runs in a framework's files."""

    def skips(self, run: str, stamp: str) -> bool: ...

    def admit(self, found: "FoundRun", record: Record, files: Sequence[Path]) -> list[Record]:
        """What to store now, for a run that was read."""


@dataclass(frozen=True)
class ReadOptions:
    policy: Policy
    now: datetime
    choices: Choices = field(default_factory=Choices)
    base: Path | None = None  # Paths under this folder are shown relative to it.
    progress: Callable[[int], None] | None = None  # Called with each further number of bytes read.
    watch: Watch | None = None


@dataclass(frozen=True)
class Batch:
    """One file, or the files that belong together. It is stored whole or not at all.

    `records` are masked, and are read as they are asked for: BadInput can come at any point, and `warnings` is
    complete only at the end.
    """

    name: str
    records: Iterator[Record]
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FoundRun:
    """One run in a framework's files, not masked yet."""

    run: str
    snapshot: Snapshot
    workflow: str | None = None  # Where the files name one.
    metadata: JsonObject = field(default_factory=dict)  # The framework's labels for the run. Never stored.
    state: Json = None  # All that was decoded, to be searched for secrets. Never stored.
    secrets: frozenset[str] = frozenset()  # Values that the framework itself marks as secret.
    stamp: str = ""  # Changes whenever the run does. Only where it can be had without decoding the run.


class Framework(Protocol):
    """A reader of one framework's own files. A module with these names is one."""

    NAME: str

    def claim(self, files: Sequence[Path]) -> list[list[Path]]:
        """Those of one folder's files that are this framework's by their content, in groups to read together."""

    def read(self, files: Sequence[Path], warn: Warn, skip: Skip = skip_none) -> Iterator[FoundRun]:
        """The runs in one group. It never changes the files."""

    def decision_script(self, snapshot: Snapshot, answers: Sequence[Answer]) -> str:
        """Python source that applies the answers in this framework, and refuses a state that has moved."""
