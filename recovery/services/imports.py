"""Importing files. Each is stored whole or not at all."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils import timezone

from recovery.domain.errors import BadInput, Refused
from recovery.domain.records import Own, Record
from recovery.models import Actor, Role
from recovery.readers.base import Batch, ReadOptions
from recovery.readers.files import read_paths
from recovery.selectors.lineages import chunks
from recovery.selectors.policy import current_policy
from recovery.services import audit
from recovery.services.locks import lock_job
from recovery.services.store import append

RECORDS_PER_APPEND = 4000


@dataclass
class FileReport:
    name: str
    records: int = 0
    new_records: int = 0
    runs: set[tuple[str, str]] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)
    error: BadInput | Refused | None = None  # If there is one, nothing of the file was stored.
    endings: list[Record] = field(default_factory=list, repr=False)

    @property
    def problem(self) -> str:
        named = isinstance(self.error, BadInput) and self.error.file
        return str(self.error) if named else f"{self.name}: {self.error}"


@dataclass
class ImportReport:
    files: list[FileReport] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def import_paths(*, actor: Actor, paths: Sequence[Path], **options: Any) -> ImportReport:
    """`options` are those of ReadOptions. A bad file is reported, and the others are still stored."""
    with audit.refusals_logged("import", actor, {}):
        if not actor.has_anywhere(Role.OPERATOR):
            actor.require(Role.OPERATOR)
    report = ImportReport()
    reading = ReadOptions(current_policy().rules, timezone.now(), **options)
    report.files += (import_batch(actor, batch) for batch in read_paths(paths, reading, report.warnings.append))
    # A whole file mends a torn one that comes later in the same import, too.
    if any(ending.type == Own.TORN for file in report.files for ending in file.endings):
        with transaction.atomic():
            for chunk in chunks((ending for file in report.files for ending in file.endings), RECORDS_PER_APPEND):
                append(chunk, in_bulk=True)
    return report


def import_batch(actor: Actor, batch: Batch) -> FileReport:
    report = FileReport(batch.name)
    try:
        with audit.refusals_logged("import", actor, {"file": batch.name}):
            lock_job("import")
            for chunk in chunks(_counted(actor, batch.records, report), RECORDS_PER_APPEND):
                report.new_records += sum(r.type not in (Own.TORN, Own.WHOLE) for r in append(chunk, in_bulk=True))
            if report.new_records:
                detail = {"file": batch.name, "records": report.new_records, "runs": len(report.runs)}
                audit.record("import", actor, detail)
    except (BadInput, Refused) as error:
        return FileReport(batch.name, error=error)
    return replace(report, warnings=batch.warnings)


def _counted(actor: Actor, records: Iterable[Record], report: FileReport) -> Iterator[Record]:
    for record in records:
        if (record.workflow, record.run) not in report.runs:
            actor.require(Role.OPERATOR, record.workflow)
            report.runs.add((record.workflow, record.run))
        if record.type in (Own.TORN, Own.WHOLE):
            report.endings.append(record)
        else:
            report.records += 1
        yield record
