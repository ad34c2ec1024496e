"""Who is told what: each person's choice of email, and the chat channels that an admin sets up."""

from collections.abc import Sequence

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from recovery.destinations.credentials import CREDENTIAL
from recovery.domain import fields
from recovery.domain.errors import BadInput, Refused
from recovery.domain.values import JsonObject
from recovery.models import Actor, Channel, Message, QueueName, Role, Subscription, Topic
from recovery.readers.redaction import refuse_secrets
from recovery.services import audit
from recovery.services.locks import lock_job
from recovery.services.waking import wake

MAX_CHANNEL_NAME_LENGTH = 80
MAX_VARIABLE_LENGTH = 200


def _interests(topics: Sequence[str], queues: Sequence[str], workflows: Sequence[str]) -> JsonObject:
    refuse_secrets("a workflow's name", *workflows)
    return {
        "topics": fields.within("topics", fields.list_of(fields.one_of(*Topic.values)), list(topics)),
        "queues": fields.within("queues", fields.list_of(fields.one_of(*QueueName.values)), list(queues)),
        "workflows": fields.within("workflows", fields.names, list(workflows)),
    }


@transaction.atomic
def subscribe(*, actor: Actor, topics: Sequence[str], queues: Sequence[str], workflows: Sequence[str] = ()) -> None:
    """It can only narrow what the person's roles cover."""
    chosen = _interests(topics, queues, workflows)
    if actor.user_id is None:
        raise Refused("forbidden", "Only a person can be notified.")
    Subscription.objects.update_or_create(user_id=actor.user_id, defaults=chosen)
    audit.record("notifications.chosen", actor, chosen)


def add_channel(
    *,
    actor: Actor,
    name: str,
    variable: str,
    topics: Sequence[str],
    queues: Sequence[str],
    workflows: Sequence[str] = (),
) -> Channel:
    with audit.refusals_logged("channel.added", actor, {}):
        actor.require(Role.ADMIN)
        name = fields.within("the name", fields.name, name)
        refuse_secrets("the name", name)
        if len(name) > MAX_CHANNEL_NAME_LENGTH or "://" in name:
            raise BadInput(f"the name is at most {MAX_CHANNEL_NAME_LENGTH} characters, and is not the address")
        if len(fields.within("the variable", CREDENTIAL["secret_env?"], variable)) > MAX_VARIABLE_LENGTH:
            raise BadInput(f"the variable's name is longer than the limit of {MAX_VARIABLE_LENGTH} characters")
        if not topics:
            raise BadInput("choose at least one thing to post")
        lock_job("channels")
        if Channel.objects.filter(name=name).exists():
            raise BadInput(f"there is already a channel named {name}")
        chosen = _interests(topics, queues, workflows)
        audit.record("channel.added", actor, {"channel": name, "variable": variable, **chosen})
        return Channel.objects.create(name=name, variable=variable, **chosen)


def remove_channel(*, actor: Actor, channel: Channel) -> None:
    with audit.refusals_logged("channel.removed", actor, {"channel": channel.name}):
        actor.require(Role.ADMIN)
        lock_job("notices")  # A sweep may be giving it a message.
        Channel.objects.filter(pk=channel.pk).delete()
        audit.record("channel.removed", actor, {"channel": channel.name})


def why_no_email(actor: Actor) -> str:
    if not settings.EMAIL_HOST:
        return "This console sends no email. An admin can set RECOVERY_SMTP_URL."
    return "" if actor.email else "Your account has no email address. An admin can add one."


def send_test(*, actor: Actor, channel: Channel | None = None) -> None:
    """To a channel, or else to the actor's own address. It is tried once."""
    with audit.refusals_logged("notifications.tested", actor, {"channel": channel and channel.name}):
        if channel:
            actor.require(Role.ADMIN)
        elif reason := why_no_email(actor):
            raise Refused("not_set_up", reason)
        if not settings.RECOVERY_BASE_URL:
            raise Refused("not_set_up", "Nothing is sent until RECOVERY_BASE_URL is set.")
        reader = {"channel_id": channel.pk} if channel else {"user_id": actor.user_id}
        if not Message.objects.filter(first_round=0, due_at__isnull=False, **reader).exists():
            Message.objects.create(due_at=timezone.now(), **reader)
        wake("notify", "chat" if channel else "email")
