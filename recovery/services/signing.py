"""Signing heads. The console never signs one that disagrees with the last, nor one that is not yet committed."""

from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from recovery.audit.files import KeyRing
from recovery.audit.heads import SignedHead
from recovery.audit.keys import PrivateKey, PublicKey
from recovery.domain.errors import Refused
from recovery.models import Head, Log
from recovery.selectors.sealed_log import fork_from, witness
from recovery.selectors.tree import frontier_at
from recovery.services.events import announce_head

SEND_EVERY = timedelta(minutes=10)


@dataclass(frozen=True)
class Signed:
    head: SignedHead
    key: PrivateKey


def key_ring() -> KeyRing:
    return KeyRing(settings.RECOVERY_AUDIT_KEY, settings.RECOVERY_AUDIT_KEY_FILE)


def the_log() -> Log:
    """It begins with the first key that is used on it, and takes that key's name."""
    if log := Log.objects.first():
        return log
    key = key_ring().first_key().public
    return Log.objects.get_or_create(pk=1, defaults={"origins": [key.name], "keys": [str(key)]})[0]


def ready_to_sign() -> tuple[Log, PrivateKey]:
    last, log = witness().last(), the_log()
    if fork := fork_from(last, log):
        raise Refused(
            "log_forked",
            f"{fork} If the database was restored, an admin goes on with `recovery-console audit restart`. "
            "Until then nothing is sealed or exported.",
        )
    for key in key_ring().read():
        if str(key.public) == log.keys[0]:
            return log, key
    raise Refused(
        "audit_key",
        f"The audit log is signed with key {PublicKey.parse(log.keys[0]).label}, which is not in {key_ring()}. "
        "Give every machine the same key; if it is lost, run `recovery-console audit rotate`.",
    )


def why_not_sign() -> Refused | None:
    try:
        ready_to_sign()
    except Refused as refusal:
        return refusal
    return None


def sign_head() -> Signed:
    """The witness has the head before anyone else can see it. Call it outside any transaction."""
    with witness().held():
        log, key = ready_to_sign()
        head = SignedHead.sign(log.origins[0], log.size, frontier_at(log.size).root, key)
        if head != witness().last():
            witness().keep(head)
    if log.signed < log.size:
        with transaction.atomic():
            Head.objects.bulk_create([Head(size=head.size, note=head.note)], ignore_conflicts=True)
            send_at = log.sent_at + SEND_EVERY if log.sent_at else timezone.now()
            Log.objects.filter(signed__lt=head.size).update(signed=head.size, send_at=send_at)
    return Signed(head, key)


def give_out(head: SignedHead) -> None:
    Head.objects.filter(size=head.size, given_out=False).update(given_out=True)


def send_head() -> None:
    """To the folder and the webhooks, if one is due."""
    now = timezone.now()
    due = Log.objects.filter(send_at__lte=now)
    if not due.exists():
        return
    with transaction.atomic():
        if due.update(send_at=None, sent_at=now):
            head = SignedHead.parse(Head.objects.latest("size").note)
            witness().keep(head, f"{now:%Y-%m-%d/%H%M%S}-{head.size}.head")
            announce_head(head)
            give_out(head)
