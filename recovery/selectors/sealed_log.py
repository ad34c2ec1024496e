"""How the sealed log stands: its size, its last head, how far sealing lags, and whether it has forked."""

from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from recovery.audit.errors import Broken
from recovery.audit.files import Witness
from recovery.audit.heads import SignedHead
from recovery.domain.errors import Refused
from recovery.models import Head, Log, Unsealed
from recovery.selectors.tree import begins_with


@dataclass(frozen=True)
class LogStatus:
    origin: str
    size: int
    head: Head | None
    unsealed: int
    lag: timedelta  # The age of the oldest entry that is not sealed.
    fork: str  # Why the database cannot be taken for the log that was last signed, or nothing.
    keys: list[str]


def witness() -> Witness:
    return Witness(settings.RECOVERY_AUDIT_HEADS)


def log_status() -> LogStatus:
    try:
        last = witness().last()
        fork = fork_from(last, Log.objects.first())
    except Refused as refusal:
        fork = refusal.reason
    log, oldest = Log.objects.first(), Unsealed.objects.order_by("id").values_list("entry__at", flat=True).first()
    return LogStatus(
        origin=log.origins[0] if log else "",
        size=log.size if log else 0,
        head=Head.objects.order_by("size").last(),
        unsealed=Unsealed.objects.count(),
        lag=max(timezone.now() - oldest, timedelta()) if oldest else timedelta(),
        fork=fork,
        keys=log.keys if log else [],
    )


def fork_from(last: SignedHead | None, log: Log | None) -> str:
    """Read the witness's head first and the log after it, since a sealer moves them the other way round."""
    if log and (not last or last.origin in log.origins[1:]):
        # A new machine, or one that slept through a restart, has only the database's word.
        note = Head.objects.filter(size__lte=log.size).order_by("size").values_list("note", flat=True).last()
        return _disagreement(note, log.size) if note else ""
    if not last:
        return ""
    if log and last.origin != log.origins[0]:
        return f"The last signed head is of log {last.origin}, but the database holds log {log.origins[0]}."
    return _disagreement(last.note, log.size if log else 0)


def _disagreement(note: str, size: int) -> str:
    try:
        head = SignedHead.parse(note, "the last head")
        if head.size > size:
            return f"The log was truncated: a head of {head.size} entries was signed, but the database has {size}."
        if not begins_with(head, size):
            return f"The log was rewritten: its first {head.size} entries are not those of the last signed head."
    except Broken as error:
        return f"The log is damaged: {error}."
    return ""
