"""Who wants which notices, and which of them still hold."""

from django.conf import settings
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from recovery.models import Channel, Message, Notice, Proposal, QueueName, Role, Subscription, Topic, User

QUEUES_OF = {
    Role.OPERATOR: (QueueName.OUTCOME_UNKNOWN, QueueName.STUCK_RUNS),
    Role.APPROVER: (QueueName.APPROVALS, QueueName.SECOND_PERSON),
}

Reader = User | Channel


def is_on() -> bool:
    """With no base address, it asks the database nothing."""
    return bool(settings.RECOVERY_BASE_URL and (settings.EMAIL_HOST or Channel.objects.exists()))


def readers() -> list[Reader]:
    people = User.objects.filter(is_active=True).exclude(email="").select_related("subscription")
    return [*(people if settings.EMAIL_HOST else ()), *Channel.objects.all()]


def subscription_of(user: User) -> Subscription:
    try:
        return user.subscription
    except Subscription.DoesNotExist:
        return Subscription(user_id=user.pk, topics=Topic.values, queues=QueueName.values)


def wanted_by(reader: Reader) -> Q:
    chosen = reader if isinstance(reader, Channel) else subscription_of(reader)
    wanted = Q(topic__in=chosen.topics, queue__in=["", *chosen.queues])
    wanted &= Q(run__workflow__in=chosen.workflows) if chosen.workflows else Q()
    if isinstance(reader, Channel):
        return wanted
    covered = Q(pk__in=[])
    for role, queues in QUEUES_OF.items():
        workflows = reader.actor.workflows(role)
        covered |= Q(queue__in=["", *queues]) & (Q() if workflows is None else Q(run__workflow__in=workflows))
    return wanted & covered & Q(to__in=["", reader.username]) & ~Q(by=reader.username)


def still_holds() -> Q:
    queued = (
        Q(queue=QueueName.OUTCOME_UNKNOWN, action__in_doubt=True)
        | Q(queue=QueueName.APPROVALS, action__awaits_approver=True)
        | Q(queue=QueueName.STUCK_RUNS, run__stuck=True)
        | Q(queue=QueueName.SECOND_PERSON, proposal__status=Proposal.Status.OPEN)
    )
    assigned = Q(action__assignee__username=F("to")) | Q(action=None, run__assignee__username=F("to"))
    return (
        (Q(topic__in=[Topic.NEW, Topic.OVERDUE]) & queued)
        | Q(topic=Topic.EXPIRING, action__approval_until=F("deadline"), deadline__gt=timezone.now())
        | (Q(topic=Topic.ASSIGNED) & assigned)
    )


def notices_of(message: Message, reader: Reader) -> QuerySet[Notice]:
    """By today's roles and settings."""
    rounds = message.first_round, message.last_round
    return Notice.objects.filter(wanted_by(reader), still_holds(), round__range=rounds)


def message_log() -> QuerySet[Message]:
    return Message.objects.select_related("user", "channel").order_by("-id")
