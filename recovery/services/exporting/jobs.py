"""Exports for the pages and the API. A small one is made at once, and a large one by a Celery worker."""

import logging
import threading
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import msgspec
from django.db import connection, transaction
from django.utils import timezone

from recovery.domain.errors import BadInput, Refused
from recovery.domain.exporting import Order
from recovery.models import Actor, Export, ExportPart, Role
from recovery.models.accounts import ALL_WORKFLOWS
from recovery.models.exports import FILE_LIFE
from recovery.readers.limits import MIB
from recovery.readers.redaction import mask_text
from recovery.selectors.logs import audit_entries_visible_to
from recovery.selectors.sampling import candidates
from recovery.services import leases
from recovery.services.exporting.making import Making, accept_order
from recovery.services.leases import Lease, LeaseLost, leased
from recovery.services.setbacks import DATABASE_AWAY
from recovery.services.waking import wake

FEW_RUNS, FEW_ENTRIES = 50, 1000
MAX_UNFINISHED = 5  # For each user.
MAX_TRIES = 3
RENEWAL_SECONDS = 30
PART_BYTES = 4 * MIB

logger = logging.getLogger(__name__)


def request_export(*, actor: Actor, order: Order) -> Export:
    accept_order(actor, order)
    small = _is_small(actor, order)
    if Export.objects.filter(user=actor.user_id, finished_at=None).count() >= MAX_UNFINISHED:
        raise Refused("too_many_exports", f"You have {MAX_UNFINISHED} unfinished exports. Wait for one, or remove it.")
    order = msgspec.structs.replace(order, references=list(dict.fromkeys(map(mask_text, order.references))))
    now = timezone.now()
    export = Export(user_id=actor.user_id or 0, asker=_json(actor), ordered=_json(order), due_at=now)
    export.woken_until = now + leases.MESSAGE_LIFE
    export.save()
    if small:
        make_export(export.pk)
        export.refresh_from_db()
    else:
        wake("make_export", export.pk)
    return export


def _is_small(actor: Actor, order: Order) -> bool:
    runs, entries = candidates(actor, order), audit_entries_visible_to(actor).order_by()
    if order.run or order.workflow:
        entries = entries.filter(run__in=runs) if order.run else entries.filter(workflow=order.workflow)
    return not (runs[FEW_RUNS:].exists() or entries[FEW_ENTRIES:].exists())


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def wake_due_exports() -> list[int]:
    """A file may hold arguments, so it is not kept for long."""
    for export in Export.objects.filter(finished_at__lt=timezone.now() - FILE_LIFE):
        remove_export(export)
    return leases.wake_due(Export, "make_export")


@transaction.atomic
def remove_export(export: Export) -> None:
    """If it is being made, its worker stops. The entry that it made in the log stays."""
    Export.objects.filter(pk=export.pk).update(lease="")  # Waits for a part that is being written.
    export.delete()


def make_export(pk: int) -> None:
    """If its worker dies, another starts again when the lease ends."""
    with leased(Export, pk) as lease:
        if not lease:
            return
        try:
            if lease.job.tries >= MAX_TRIES:
                raise BadInput(f"{MAX_TRIES} workers stopped while making it; try `recovery-console export`")
            lease.update(tries=lease.job.tries + 1)
            with _renewed(lease):
                results = _make(lease)
        except (BadInput, Refused) as error:
            results = {"error": str(error)}
        except (LeaseLost, *DATABASE_AWAY):
            raise  # The database may come back, and the lease will end.
        except Exception:
            logger.exception("export %d could not be made", pk)
            results = {"error": "the export failed unexpectedly; the worker's log has the details"}
        with transaction.atomic():
            lease.release(due_at=None, finished_at=timezone.now(), **results)
            if "error" in results:
                lease.job.parts.all().delete()


@contextmanager
def _renewed(lease: Lease[Export]) -> Iterator[None]:
    """Selecting and sealing report no progress, and in a large store they can outlast a lease."""
    done = threading.Event()

    def renew() -> None:
        try:
            while not done.wait(RENEWAL_SECONDS):
                with suppress(LeaseLost, *DATABASE_AWAY):  # The export's own thread meets these too.
                    lease.update()
        finally:
            connection.close()

    thread = threading.Thread(target=renew, name=f"Lease of export {lease.job.pk}", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _make(lease: Lease[Export]) -> dict[str, str]:
    export, order = lease.job, lease.job.order
    require_still_allowed(export.user.actor, export)
    export.parts.all().delete()
    making = Making(export.actor, order, lease.progress)
    for number, part in enumerate(_parts(making.chunks())):
        data = zlib.compress(part, level=1)
        with transaction.atomic():
            lease.update()
            ExportPart.objects.create(export=export, number=number, data=data)
    signature = making.sign(order.file_name).decode() if order.effects else ""
    return {"report": _json(making.contents), "signature": signature}


def _parts(chunks: Iterable[bytes]) -> Iterator[bytes]:
    part = bytearray()
    for chunk in chunks:
        part += chunk
        if len(part) >= PART_BYTES:
            yield bytes(part)
            part.clear()
    yield bytes(part)


def require_still_allowed(actor: Actor, export: Export) -> None:
    """A role may have been taken away since it was ordered, and another token of its user may hold less."""
    asker, order = export.actor, export.order
    workflows = {order.workflow} if order.workflow else asker.workflows(Role.AUDITOR) or {ALL_WORKFLOWS}
    for workflow in sorted(workflows):
        actor.require(Role.AUDITOR, workflow)
    if export.with_arguments and not actor.sees_arguments:
        raise Refused("forbidden", "This export holds arguments, which you may no longer see.")


def file_of(*, actor: Actor, export: Export) -> Iterator[bytes]:
    _require_ready(actor, export)
    parts = list(export.parts.order_by("number").values_list("pk", flat=True))
    return (zlib.decompress(ExportPart.objects.get(pk=pk).data) for pk in parts)


def signature_of(*, actor: Actor, export: Export) -> bytes:
    _require_ready(actor, export)
    if not export.signature:
        raise Refused("not_found", "Only a population of effects has a signed count. A bundle carries its signature.")
    return export.signature.encode()


def _require_ready(actor: Actor, export: Export) -> None:
    require_still_allowed(actor, export)
    if export.status != "ready":
        raise Refused("not_ready", f"The export failed: {export.error}" if export.error else "It is still being made.")
