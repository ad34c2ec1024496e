"""Setting up webhooks, and sending their messages with retries from the database."""

import base64
import random
import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from recovery.delivery import standard_webhooks
from recovery.domain import fields
from recovery.domain.errors import BadInput
from recovery.domain.times import format_time
from recovery.models import Actor, Delivery, Event, Role, Webhook
from recovery.readers.redaction import refuse_secrets
from recovery.services import audit
from recovery.services.waking import wake

RETRY_DELAYS = [timedelta(seconds=s) for s in (5, 60, 300, 1800, 7200, 18000, 36000, 72000, 86400)]
LONGEST_REST = timedelta(hours=1)
TURN = timedelta(seconds=20)  # How long one task goes on sending.
LEASE = TURN + 4 * standard_webhooks.TIMEOUT
LOG_KEPT = timedelta(days=30)


def add_webhook(*, actor: Actor, url: str, events: Sequence[str] = (), workflows: Sequence[str] = ()) -> Webhook:
    with audit.refusals_logged("webhook.added", actor, {}):
        actor.require(Role.ADMIN)
        refuse_secrets("a workflow's name", *workflows)
        webhook = Webhook.objects.create(
            url=standard_webhooks.checked_url(url.strip(), settings.RECOVERY_WEBHOOK_HOSTS),
            events=fields.within("events", fields.list_of(fields.one_of(*Event.values)), list(events)),
            workflows=fields.within("workflows", fields.names, list(workflows)),
            salt=secrets.token_hex(16),
        )
        audit.record("webhook.added", actor, {"webhook": webhook.pk, "url": webhook.url})
        return webhook


def remove_webhook(*, actor: Actor, id: int) -> None:
    with audit.refusals_logged("webhook.removed", actor, {"webhook": id}):
        actor.require(Role.ADMIN)
        if not Webhook.objects.filter(pk=id).delete()[0]:
            raise BadInput(f"there is no webhook {id}")
        audit.record("webhook.removed", actor, {"webhook": id})


def secret_of(webhook: Webhook) -> str:
    return "whsec_" + base64.b64encode(salted_hmac("webhook", webhook.salt, algorithm="sha256").digest()).decode()


def _free() -> QuerySet[Webhook]:
    return Webhook.objects.filter(Q(busy_until=None) | Q(busy_until__lte=timezone.now()), enabled=True)


def wake_due_webhooks() -> list[int]:
    now = timezone.now()
    if (old := Delivery.objects.filter(created_at__lt=now - LOG_KEPT)).exists():
        old.delete()
    due = list(
        _free().filter(pk__in=Delivery.objects.filter(due_at__lte=now).values("webhook")).values_list("pk", flat=True)
    )
    for pk in due:
        wake("deliver", pk)
    return due


def deliver(webhook_id: int) -> None:
    """Send what is due. One worker serves an endpoint at a time, so a dead one holds up no other work."""
    started = timezone.now()
    if not _free().filter(pk=webhook_id).update(busy_until=started + LEASE):
        return
    webhook, rest = Webhook.objects.filter(pk=webhook_id).first(), None
    while webhook and rest is None and timezone.now() < started + TURN:
        delivery = webhook.deliveries.filter(due_at__lte=timezone.now()).order_by("due_at", "id").first()
        if not delivery:
            break
        rest = _send(webhook, delivery)
    Webhook.objects.filter(pk=webhook_id).update(busy_until=rest and timezone.now() + rest)


def _send(webhook: Webhook, delivery: Delivery) -> timedelta | None:
    """Gives how long to leave the endpoint alone, if the message was not taken."""
    now = timezone.now()
    message = standard_webhooks.Message(delivery.message_id, now, delivery.body)
    reply = standard_webhooks.send(webhook.url, secret_of(webhook), message, settings.RECOVERY_WEBHOOK_HOSTS)
    tries = [*delivery.tries, {"at": format_time(now), "outcome": reply.words}]
    rest = min(timedelta(seconds=reply.retry_after), LONGEST_REST) or RETRY_DELAYS[0]
    due_at = None
    if not (reply.taken or reply.gone) and len(tries) <= len(RETRY_DELAYS):
        due_at = now + RETRY_DELAYS[len(tries) - 1] * random.uniform(1, 1.2)
    Delivery.objects.filter(pk=delivery.pk).update(tries=tries, delivered=reply.taken, due_at=due_at)
    if reply.gone:
        Webhook.objects.filter(pk=webhook.pk).update(enabled=False)
        webhook.deliveries.update(due_at=None)
    return None if reply.taken else rest
