"""Sending messages by email and to chat, with retries from the database."""

import smtplib
from datetime import timedelta
from typing import Literal

from django.conf import settings
from django.core.mail import EmailMessage
from django.db.models import Q, QuerySet
from django.utils import timezone

from recovery.delivery import chat
from recovery.delivery.letters import Letter
from recovery.delivery.standard_webhooks import Reply
from recovery.destinations.credentials import Credential
from recovery.destinations.errors import Unreadable
from recovery.domain.times import format_time
from recovery.models import Channel, Message, User
from recovery.selectors.letters import letter_for, letter_for_a_test, url_of
from recovery.selectors.notices import notices_of
from recovery.services import notices
from recovery.services.waking import wake

RETRY_DELAYS = [timedelta(seconds=s) for s in (30, 60, 120, 300, 900)]  # The last one repeats.
LONGEST_REST = timedelta(hours=1)
GIVEN_UP_AFTER = timedelta(hours=24)
LEASE = timedelta(minutes=5)

Medium = Literal["email", "chat"]
MEDIA: tuple[Medium, ...] = ("email", "chat")

_PERMANENT = 500  # SMTP's codes from here on say not to try again.


def _due(medium: Medium) -> QuerySet[Message]:
    now = timezone.now()
    free = Q(busy_until=None) | Q(busy_until__lte=now)
    return Message.objects.filter(free, due_at__lte=now, channel__isnull=medium == "email")


def wake_due_messages() -> list[Medium]:
    if not settings.RECOVERY_BASE_URL:
        return []
    notices.gather()
    due = [medium for medium in MEDIA if _due(medium).exists()]
    for medium in due:
        wake("notify", medium)
    return due


def send_due(medium: Medium) -> None:
    while pk := _due(medium).order_by("due_at", "id").values_list("pk", flat=True).first():
        claimed = _due(medium).filter(pk=pk).update(busy_until=timezone.now() + LEASE)
        if claimed and (message := Message.objects.filter(pk=pk).first()):
            Message.objects.filter(pk=pk).update(busy_until=None, **_send(message))


def _send(message: Message) -> dict[str, object]:
    """Gives the message's new fields."""
    reader, now, letter = message.channel or message.user, timezone.now(), None
    if isinstance(reader, Channel) or (reader and reader.is_active and reader.email):
        letter = letter_for(notices_of(message, reader)) if message.first_round else letter_for_a_test()
    if not (reader and letter):
        return {"dropped": True, "due_at": None}
    reply = _post(reader, letter) if isinstance(reader, Channel) else _mail(reader, letter)
    ended = reply.taken or reply.gone or not message.first_round or now >= message.created_at + GIVEN_UP_AFTER
    delay = RETRY_DELAYS[min(len(message.tries), len(RETRY_DELAYS) - 1)]
    rest = min(timedelta(seconds=reply.retry_after), LONGEST_REST)
    return {
        "subject": letter.subject,
        "delivered": reply.taken,
        "due_at": None if ended else timezone.now() + max(delay, rest),
        "tries": [*message.tries, {"at": format_time(now), "outcome": reply.words}],
    }


def _post(channel: Channel, letter: Letter) -> Reply:
    try:
        return chat.send(Credential(channel.variable, None).read() or "", letter, settings.RECOVERY_WEBHOOK_HOSTS)
    except Unreadable as error:
        return Reply(str(error))


def _mail(user: User, letter: Letter) -> Reply:
    """Only a failure's code or type is kept: a server's own words may repeat what it was sent."""
    if not settings.EMAIL_HOST:
        return Reply("RECOVERY_SMTP_URL is not set for the worker")
    body, headers = letter.body(url_of("notifications")), {"Auto-Submitted": "auto-generated"}
    try:
        EmailMessage(f"[Recovery] {letter.subject}", body, to=[user.email], headers=headers).send()
    except smtplib.SMTPRecipientsRefused as error:
        code = min(code for code, _ in error.recipients.values())
        return Reply(f"SMTP {code}: the address was refused", gone=code >= _PERMANENT)
    except smtplib.SMTPResponseException as error:
        return Reply(f"SMTP {error.smtp_code}")
    except (OSError, ValueError) as error:
        return Reply(f"not sent ({type(error).__name__})")
    return Reply("taken by the mail server", taken=True)
