"""What people are told. A notice is one thing that happened; a message takes some to one person or channel."""

from django.db import models
from django.db.models import Q
from django.utils import timezone


class Topic(models.TextChoices):
    NEW = "new", "A new item"
    EXPIRING = "expiring", "An approval about to expire"
    ASSIGNED = "assigned", "An assignment"
    OVERDUE = "overdue", "An overdue item"


class QueueName(models.TextChoices):
    OUTCOME_UNKNOWN = "outcome_unknown"
    APPROVALS = "approvals"
    STUCK_RUNS = "stuck_runs"
    SECOND_PERSON = "second_person"


class Interests(models.Model):
    topics = models.JSONField(default=list)
    queues = models.JSONField(default=list)
    workflows = models.JSONField(default=list)  # Empty stands for all.

    class Meta:
        abstract = True


class Subscription(Interests):
    """A person's choice of email. Without one they hear of all that their roles cover."""

    user = models.OneToOneField("User", models.CASCADE, related_name="subscription")


class Channel(Interests):
    """A chat channel. Its address is a secret, so only the name of the variable that holds it is here."""

    name = models.CharField(max_length=80, unique=True)
    variable = models.CharField(max_length=200)


class Notice(models.Model):
    topic = models.CharField(max_length=16, choices=Topic.choices)
    queue = models.CharField(max_length=20, choices=QueueName.choices, blank=True)  # Empty if it is no one queue's.
    run = models.ForeignKey("Run", models.CASCADE, related_name="+")
    action = models.ForeignKey("Action", models.CASCADE, null=True, related_name="+")
    proposal = models.ForeignKey("Proposal", models.CASCADE, null=True, related_name="+")
    to = models.TextField(blank=True)  # The assignee.
    by = models.TextField(blank=True)  # Who caused it, and so need not be told.
    escalated = models.BooleanField(default=False)
    deadline = models.DateTimeField(null=True)  # Of its approval.
    since = models.DateTimeField(null=True)  # When an overdue item's wait began.
    created_at = models.DateTimeField(default=timezone.now)
    round = models.PositiveBigIntegerField(default=0, db_index=True)  # The sweep that gave it to its messages.


class Message(models.Model):
    """Its text is made when it is sent, from those notices of its rounds that still hold and concern its reader."""

    user = models.ForeignKey("User", models.CASCADE, null=True, related_name="messages")
    channel = models.ForeignKey(Channel, models.CASCADE, null=True, related_name="messages")
    first_round = models.PositiveBigIntegerField(default=0)  # A test has none.
    last_round = models.PositiveBigIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    hold_until = models.DateTimeField(default=timezone.now)  # The longest that it may wait for more notices.
    due_at = models.DateTimeField(null=True)  # None once it is sent, dropped or given up.
    busy_until = models.DateTimeField(null=True)  # A worker is sending it.
    subject = models.TextField(blank=True)
    delivered = models.BooleanField(default=False)
    dropped = models.BooleanField(default=False)  # Nothing was left to say.
    tries = models.JSONField(default=list)  # The time and the outcome of each.

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_messages")]

    @property
    def status(self) -> str:
        return (
            "delivered" if self.delivered else "dropped" if self.dropped else "waiting" if self.due_at else "given up"
        )
