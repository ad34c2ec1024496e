"""Things that others want to hear of. An event is queued in the transaction that causes it."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db import transaction
from django.utils import timezone

from recovery.audit.heads import SignedHead
from recovery.domain.times import format_time
from recovery.domain.trial_policy import is_trial
from recovery.domain.values import JsonObject, canonical
from recovery.models import Action, Actor, Delivery, Event, Notice, Proposal, QueueName, Run, Topic, User, Webhook
from recovery.selectors.notices import is_on
from recovery.services.waking import wake

REMINDERS_PER_SWEEP = 500
TOPICS = {Event.ITEM_QUEUED: Topic.NEW, Event.ITEM_ASSIGNED: Topic.ASSIGNED, Event.APPROVAL_EXPIRING: Topic.EXPIRING}


@dataclass(frozen=True)
class Happening:
    """It names things and never holds arguments or results: it leaves the console."""

    event: Event
    run: Run
    action: Action | None = None
    detail: JsonObject = field(default_factory=dict)
    proposal: Proposal | None = None

    @property
    def data(self) -> JsonObject:
        action = {"action": self.action.key, "tool": self.action.tool} if self.action else {}
        return {"workflow": self.run.workflow, "run": self.run.name, **action, **self.detail}

    @property
    def notice(self) -> Notice:
        """An approval that is granted and about to expire is in no queue: it concerns operators too."""
        return Notice(
            topic=TOPICS[self.event],
            queue=self.detail.get("queue", QueueName.APPROVALS if self.detail.get("status") == "pending" else ""),
            run=self.run,
            action=self.action,
            proposal=self.proposal,
            deadline=self.action.approval_until if self.action else None,
            **{name: self.detail[name] for name in ("to", "by", "escalated") if name in self.detail},
        )


def announce(happenings: Sequence[Happening]) -> None:
    happenings = [each for each in happenings if not is_trial(each.run.workflow)]
    if (for_people := [each for each in happenings if each.event in TOPICS]) and is_on():
        Notice.objects.bulk_create([each.notice for each in for_people], batch_size=500)
    for webhook in Webhook.objects.filter(enabled=True) if happenings else ():
        _queue(
            webhook, [(each.event, each.data) for each in happenings if webhook.wants(each.event, each.run.workflow)]
        )


def announce_head(head: SignedHead) -> None:
    """Only to webhooks that name this event: one that takes all is waiting for work to do."""
    for webhook in Webhook.objects.filter(enabled=True):
        if Event.LOG_HEAD in webhook.events:
            _queue(webhook, [(Event.LOG_HEAD, {"origin": head.origin, "size": head.size, "head": head.note})])


def _queue(webhook: Webhook, messages: Sequence[tuple[Event, JsonObject]]) -> None:
    now = timezone.now()
    deliveries = [
        Delivery(
            webhook=webhook,
            message_id=f"msg_{secrets.token_hex(12)}",
            event=event,
            body=canonical({"type": event.value, "timestamp": format_time(now), "data": data}).decode(),
            due_at=now,
        )
        for event, data in messages
    ]
    if Delivery.objects.bulk_create(deliveries, batch_size=500):
        wake("deliver", webhook.pk)


def announce_assignment(item: Run | Action, *, to: User, by: Actor, escalated: bool) -> None:
    run, action = (item, None) if isinstance(item, Run) else (item.run, item)
    announce([Happening(Event.ITEM_ASSIGNED, run, action, {"to": to.username, "by": by.name, "escalated": escalated})])


def announce_proposal(proposal: Proposal, *, by: Actor) -> None:
    detail = {"queue": QueueName.SECOND_PERSON.value, "proposal": proposal.pk, "by": by.name}
    announce([Happening(Event.ITEM_QUEUED, proposal.run, detail=detail, proposal=proposal)])


def announce_expiring_approvals() -> None:
    """Once for each deadline, unless that has already passed."""
    now = timezone.now()
    due = Action.objects.filter(remind_at__lte=now)
    if not due.exists():
        return
    with transaction.atomic():
        locked = due.select_for_update(of=["self"], skip_locked=True).select_related("run")
        actions = list(locked[:REMINDERS_PER_SWEEP])
        Action.objects.filter(pk__in=[action.pk for action in actions]).update(remind_at=None)
        announce(
            [
                Happening(
                    Event.APPROVAL_EXPIRING, each.run, each, {"status": each.approval, "expires_at": format_time(until)}
                )
                for each in actions
                if (until := each.approval_until) and until > now
            ]
        )
