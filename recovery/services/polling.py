"""Importing what has changed in a source."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from recovery.domain.errors import BadInput
from recovery.domain.records import Record
from recovery.domain.times import earliest
from recovery.models import Actor, Role, Source
from recovery.readers import langgraph
from recovery.readers.base import Batch, ReadOptions, Warn
from recovery.readers.files import read_changes
from recovery.readers.folders import Place
from recovery.readers.framework_files import found_records
from recovery.readers.redaction import mask_error
from recovery.readers.surveying import survey
from recovery.selectors.policy import current_policy
from recovery.services import import_jobs, leases
from recovery.services.import_jobs import choices_of, encoded, summary_of
from recovery.services.imports import ImportReport, Stage, importing
from recovery.services.leases import Lease, LeaseLost, leased
from recovery.services.sources import database_url, permitted_folder
from recovery.services.watching import SourceWatch

logger = logging.getLogger(__name__)


def wake_due_sources() -> list[int]:
    return leases.wake_due(Source, "poll_source")


def poll_source(pk: int) -> None:
    """If that is due and nobody else is at it."""
    with leased(Source, pk) as lease:
        if not lease:
            return
        try:
            _poll(lease)
        except BadInput as error:
            _finish(lease, str(mask_error(error)))
        except LeaseLost:
            raise
        except Exception:
            logger.exception("source %d could not be imported", pk)
            _finish(lease, import_jobs.UNEXPECTED)


def _poll(lease: Lease[Source]) -> None:
    source, policy = lease.job, current_policy().rules
    watch = SourceWatch(source, policy, lambda: lease.progress(Stage.READING, 0, 0))
    options = ReadOptions(policy, timezone.now(), choices_of(source), watch=watch)
    with importing(Actor.system(f"source {source.name}", Role.OPERATOR), options.choices, lease.progress) as job:
        batches = _folder if source.kind == Source.Kind.FOLDER else _database
        job.read(batches(source, watch, options, job.report.warnings.append))
        job.store(told_already=source.is_failing and source.error == _problem(job.report))
    # A worker that dies before this has remembered nothing, so the next one reads it all again.
    with transaction.atomic():
        lease.update()
        held_until = watch.save({file.name for file in job.report.files if file.error})
        summary = summary_of(job.report)
        # What changed nothing leaves the last report, and its warnings, on show.
        news = {"report": encoded(summary)} if summary.new_records or summary.warnings else {}
        _finish(lease, _problem(job.report), held_until, **news)


def _folder(source: Source, watch: SourceWatch, options: ReadOptions, warn: Warn) -> Iterator[Batch]:
    top = permitted_folder(source.location)
    options, place = replace(options, base=top), Place(top)
    for stamps in survey(top, warn):
        changed = [path for path, stamp in stamps.items() if watch.wants_file(place.name(path), stamp)]
        for batch in read_changes(changed, list(stamps), options, warn):
            watch.start(batch.name)
            yield batch


def _database(source: Source, watch: SourceWatch, options: ReadOptions, warn: Warn) -> Iterator[Batch]:
    def records() -> Iterator[Record]:
        try:
            runs = langgraph.read_database(database_url(source.location), warn, watch.skips)
            yield from found_records(langgraph.NAME, runs, options)
        except BadInput as error:
            raise mask_error(error) from None

    watch.start(source.name)
    yield Batch(source.name, records())


def _problem(report: ImportReport) -> str:
    problems = [file.problem for file in report.files if file.error]
    others = f" (and {len(problems) - 1:,} more)" if len(problems) > 1 else ""
    return problems[0] + others if problems else ""


@transaction.atomic
def _finish(lease: Lease[Source], error: str, held_until: datetime | None = None, **fields: Any) -> None:
    source, now = lease.job, timezone.now()
    lease.release(**({"error": error, "failed_at": now} if error else {"succeeded_at": now}), **fields)
    # If someone asked for an import meanwhile, it stays due.
    Source.objects.filter(pk=source.pk, due_at=source.due_at).update(due_at=earliest(now + source.every, held_until))
