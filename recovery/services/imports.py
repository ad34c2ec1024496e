"""Importing files. All are read and checked first, with no lock held; then each is stored whole or not at all."""

import logging
import time
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from django.db import connection, transaction
from django.utils import timezone

from recovery.domain.drafting import draft_policy
from recovery.domain.errors import BadInput, Refused
from recovery.domain.records import Record
from recovery.models import Actor, Role
from recovery.models.statements import chunks
from recovery.readers.base import Batch, ReadOptions
from recovery.readers.choices import Choices
from recovery.readers.files import read_paths, total_bytes
from recovery.readers.limits import MIB
from recovery.readers.spool import MARKS, RunName, Spool, left_out, open_spool
from recovery.selectors.imports import stored_among
from recovery.selectors.policy import current_policy
from recovery.services import audit
from recovery.services.locks import lock_job
from recovery.services.store import append

RUNS_NAMED = 100
RECORDS_PER_APPEND = 4000
BYTES_PER_APPEND = 4 * MIB
# A writer that waits for SQLite's lock only tries every 100 ms, so it would miss a shorter gap.
SECONDS_BETWEEN_GAPS, GAP_SECONDS = 1, 0.11
# What a reader's own mistake raises on a file of a shape that it did not foresee.
_READER_FAULTS = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

logger = logging.getLogger(__name__)


class Stage(StrEnum):
    READING = "reading"  # Counted in bytes.
    STORING = "storing"  # Counted in records.


Progress = Callable[[Stage, int, int], None]  # With how much is done, and of how much.


def no_progress(stage: Stage, done: int, total: int) -> None:
    pass


@dataclass(slots=True)
class FileReport:
    name: str
    run_count: int = 0
    runs: list[RunName] = field(default_factory=list)  # Only the first RUNS_NAMED.
    records: int = 0
    new_records: int = 0
    warnings: list[str] = field(default_factory=list)
    error: BadInput | Refused | None = None  # If there is one, nothing of the file was stored.

    @property
    def problem(self) -> str:
        named = isinstance(self.error, BadInput) and self.error.file
        return str(self.error) if named else f"{self.name}: {self.error}"


@dataclass
class ImportReport:
    files: list[FileReport] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def require_importer(actor: Actor) -> None:
    with audit.refusals_logged("import", actor, {}):
        if not actor.has_anywhere(Role.OPERATOR):
            actor.require(Role.OPERATOR)


def import_paths(
    *,
    actor: Actor,
    paths: Sequence[Path],
    choices: Choices | None = None,
    base: Path | None = None,
    progress: Progress = no_progress,
) -> ImportReport:
    """A bad file is reported, and the others are still stored."""
    with importing(actor, choices or Choices(), progress) as job:
        job.read_paths(paths, base)
        job.store()
    return job.report


@contextmanager
def importing(actor: Actor, choices: Choices, progress: Progress) -> Iterator["Import"]:
    require_importer(actor)
    with open_spool(choices.since) as spool:
        yield Import(actor, choices, progress, spool)


class Import:
    """Read once, then `store`. A file's number in the spool is its place in the report."""

    def __init__(self, actor: Actor, choices: Choices, progress: Progress, spool: Spool) -> None:
        self.actor, self.choices, self.progress, self.spool = actor, choices, progress, spool
        self.report = ImportReport()
        self._done = self._total = 0

    def read_paths(self, paths: Sequence[Path], base: Path | None) -> None:
        def count(size: int) -> None:
            self._done += size

        self._total = total_bytes(paths)
        options = ReadOptions(current_policy().rules, timezone.now(), self.choices, base, count)
        self.read(read_paths(paths, options, self.report.warnings.append))

    def read(self, batches: Iterable[Batch]) -> None:
        for number, batch in enumerate(batches):
            file = FileReport(batch.name)
            self.report.files.append(file)
            try:
                self.spool.add(number, self._permitted(batch))
                file.warnings = batch.warnings
            except (BadInput, Refused) as error:
                self._fail(number, error)
            except _READER_FAULTS as error:
                self._fail(number, _logged_fault(batch.name, error))
        if self.choices.since:
            self.report.warnings += left_out(self.spool.leave_out_old_runs(_already_stored(self.spool.names())))
        for number, file in enumerate(self.report.files):
            file.run_count, file.records = self.spool.size_of(number)
            file.runs = self.spool.first_names_in(number, RUNS_NAMED)

    def _permitted(self, batch: Batch) -> Iterator[Record]:
        for record in batch.records:
            if not self.actor.has(Role.OPERATOR, record.workflow):
                with audit.refusals_logged("import", self.actor, {"file": batch.name}):
                    self.actor.require(Role.OPERATOR, record.workflow)
            self.progress(Stage.READING, self._done, self._total)
            yield record

    def _fail(self, number: int, error: BadInput | Refused) -> None:
        self.spool.discard(number)
        # An error's traceback would keep all that was being read.
        error.__context__ = error.__traceback__ = None
        self.report.files[number] = FileReport(self.report.files[number].name, error=error)

    def draft(self) -> str:
        return draft_policy(self.spool.runs(), governed=current_policy().rules.workflows)

    def store(self, *, told_already: bool = False) -> None:
        """`told_already` is for a source, which meets the same bad files at each poll."""
        if not told_already:
            self._log_unreadable()
        self._done, self._total = 0, sum(file.records for file in self.report.files)
        last_gap = time.monotonic()
        for numbers in _transactions(self.report.files):
            if connection.vendor == "sqlite" and time.monotonic() - last_gap > SECONDS_BETWEEN_GAPS:
                time.sleep(GAP_SECONDS)
                last_gap = time.monotonic()
            self._store_files(numbers)
        # A whole file mends a torn one that comes with it or after it, too.
        for chunk in chunks(self.spool.mending(), RECORDS_PER_APPEND):
            with transaction.atomic():
                append(chunk, in_bulk=True)

    def _log_unreadable(self) -> None:
        """Without the error's words, which can quote the file."""
        why = {"code": "unreadable", "refusal": "The file could not be read, and nothing of it was stored."}
        bad = [(file.name, file.error.line) for file in self.report.files if isinstance(file.error, BadInput)]
        for chunk in chunks(bad):
            with transaction.atomic():
                for name, line in chunk:
                    audit.record("import", self.actor, {"file": name, "line": line, **why}, refused=True)

    def _store_files(self, numbers: list[int]) -> None:
        files, new = self.report.files, Counter[int]()
        grown = defaultdict[int, set[RunName]](set)
        self.progress(Stage.STORING, self._done, self._total)
        try:
            with audit.refusals_logged("import", self.actor, {"file": files[numbers[0]].name}):
                self.progress(Stage.STORING, self._done, self._total)  # It may renew a lease, before a long wait.
                lock_job("import")
                for records, origins in self._appends(numbers):
                    fresh = append(records, in_bulk=True)
                    new.update(origins[id(record)] for record in fresh if record.type not in MARKS)
                    for record in fresh:
                        grown[origins[id(record)]].add((record.workflow, record.run))
                    self._done += sum(record.type not in MARKS for record in records)
                    self.progress(Stage.STORING, self._done, self._total)
                for number, count in sorted(new.items()):
                    detail = {"file": files[number].name, "records": count, "runs": files[number].run_count}
                    audit.commit_to(audit.record("import", self.actor, detail), sorted(grown[number]))
        except (BadInput, Refused) as error:
            for number in numbers:
                self._fail(number, error)
        else:
            for number, count in new.items():
                files[number].new_records = count

    def _appends(self, numbers: list[int]) -> Iterator[tuple[list[Record], dict[int, int]]]:
        """Records, with the file that each came from by its `id`."""
        records, origins, size = [], {}, 0
        for number in numbers:
            for piece_size, piece in self.spool.pieces_of(number):
                records += piece
                origins.update(dict.fromkeys(map(id, piece), number))
                size += piece_size
                if len(records) >= RECORDS_PER_APPEND or size >= BYTES_PER_APPEND:
                    yield records, origins
                    records, origins, size = [], {}, 0
        if records:
            yield records, origins


def _logged_fault(name: str, error: Exception) -> BadInput:
    """The error's own words are left out, since they can quote the file."""
    kind, place = type(error).__name__, traceback.extract_tb(error.__traceback__)[-1]
    logger.error("%s could not be read: %s at %s:%s", name, kind, place.filename, place.lineno)
    return BadInput(f"reading it failed unexpectedly ({kind}); this is a fault in the console", file=name)


def _transactions(files: list[FileReport]) -> Iterator[list[int]]:
    """Small files share one, since each costs a write to disk and a dozen queries. A large file has its own."""
    numbers: list[int] = []
    size = 0
    for number, file in enumerate(files):
        if numbers and size + file.records > RECORDS_PER_APPEND:
            yield numbers
            numbers, size = [], 0
        if file.run_count:
            numbers.append(number)
            size += file.records
    if numbers:
        yield numbers


def _already_stored(names: Iterable[RunName]) -> Iterator[RunName]:
    """To leave one of these out would leave out a part of a run."""
    return (name for runs in stored_among(names) for name in runs.values_list("workflow", "name"))
