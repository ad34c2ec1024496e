"""Uploads that a Celery worker imports, on whichever machine it runs."""

import logging
import secrets
from collections.abc import Sequence
from datetime import timedelta
from itertools import islice
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone

from recovery.domain.errors import BadInput, Refused
from recovery.models import Actor, Upload
from recovery.readers import limits
from recovery.readers.choices import Choices
from recovery.readers.scratch import scratch_folder
from recovery.selectors.imports import needing_a_person, stored_among
from recovery.services import import_jobs, leases, upload_parts
from recovery.services.import_jobs import choices_of, encoded, summary_of
from recovery.services.imports import importing, require_importer
from recovery.services.leases import Lease, LeaseLost, leased
from recovery.services.setbacks import DATABASE_AWAY
from recovery.services.waking import wake

MAX_TRIES = 3
LONGEST_ARRIVAL = timedelta(minutes=30)
REPORT_LIFE = timedelta(days=7)
RUNS_REPORTED = 20

logger = logging.getLogger(__name__)


def check_size(size: int) -> None:
    if size > limits.MAX_UPLOAD_BYTES:
        cause = limits.too_large("the upload", limits.MAX_UPLOAD_BYTES).cause
        raise BadInput(f"{cause}; compress it, or use `recovery-console import`")


def queue_upload(
    *, actor: Actor, files: Sequence["UploadedFile[Any]"], choices: Choices, only_draft: bool = False
) -> Upload:
    """With `only_draft` the files are read and a policy is drafted, but no run is stored."""
    require_importer(actor)
    if not files:
        raise BadInput("choose at least one file")
    check_size(size := sum(file.size or 0 for file in files))
    upload = Upload(choices=encoded(choices), only_draft=only_draft, file_count=len(files), size=size)
    upload.user_id, upload.salt = actor.user_id or 0, secrets.token_hex(32)
    upload.save()
    upload_parts.put(upload, upload_parts.pieces_of(files))
    upload.due_at = timezone.now()
    upload.woken_until = upload.due_at + leases.MESSAGE_LIFE
    upload.save(update_fields=["due_at", "woken_until"])
    wake("import_upload", upload.pk)
    return upload


def wake_due_uploads() -> list[int]:
    now = timezone.now()
    cut_short = Upload.objects.filter(due_at=None, finished_at=None, created_at__lt=now - LONGEST_ARRIVAL)
    for upload in cut_short | Upload.objects.filter(finished_at__lt=now - REPORT_LIFE):
        with transaction.atomic():
            upload_parts.erase(upload)
            upload.delete()
    return leases.wake_due(Upload, "import_upload")


def import_upload(pk: int) -> None:
    """If its worker dies, another starts again when the lease ends. What was stored already is then nothing new."""
    with leased(Upload, pk) as lease:
        if not lease:
            return
        try:
            if lease.job.tries >= MAX_TRIES:
                raise BadInput(f"{MAX_TRIES} workers stopped while importing it; try `recovery-console import`")
            lease.update(tries=lease.job.tries + 1)
            results = _import(lease)
        except (BadInput, Refused) as error:
            results = {"error": str(error)}
        except OSError as error:
            results = {"error": f"the worker cannot unpack the files: {error.strerror}"}
        except LeaseLost:
            raise
        except Exception as error:
            if isinstance(error, DATABASE_AWAY) and lease.job.tries + 1 < MAX_TRIES:
                raise  # The database may come back, so the files are kept for another try.
            logger.exception("upload %d could not be imported", pk)
            results = {"error": import_jobs.UNEXPECTED}
        with transaction.atomic():
            upload_parts.erase(lease.job)
            lease.release(due_at=None, finished_at=timezone.now(), **results)
        upload_parts.empty_the_log()


def _import(lease: Lease[Upload]) -> dict[str, Any]:
    upload = lease.job
    with importing(upload.user.actor, choices_of(upload), lease.progress) as job:
        with scratch_folder() as folder:
            job.read_paths(upload_parts.write_files(upload_parts.get(upload), folder), folder)
        results: dict[str, Any] = {"draft": job.draft() if any(file.runs for file in job.report.files) else ""}
        if not upload.only_draft:
            job.store()
            queued = needing_a_person(job.spool.names())
            others = [run.pk for runs in stored_among(islice(job.spool.names(), RUNS_REPORTED)) for run in runs]
            first = list(dict.fromkeys([*queued[:RUNS_REPORTED], *others]))[:RUNS_REPORTED]
            results |= {"first_runs": first, "queued_count": len(queued)}
    return results | {"report": encoded(summary_of(job.report))}
