"""Webhook endpoints, and the messages for them. A message's row is its schedule and its delivery log."""

from django.db import models
from django.db.models import Q
from django.utils import timezone


class Event(models.TextChoices):
    GRANT_ISSUED = "grant.issued"
    ITEM_QUEUED = "item.queued"
    ITEM_ASSIGNED = "item.assigned"
    APPROVAL_EXPIRING = "approval.expiring"
    LOG_HEAD = "log.head"


class Webhook(models.Model):
    url = models.TextField()
    events = models.JSONField(default=list)  # Empty stands for all, here and in `workflows`.
    workflows = models.JSONField(default=list)
    salt = models.CharField(max_length=32)  # With the console's key it gives the secret, which is never stored.
    enabled = models.BooleanField(default=True)
    created_at = models.DateTimeField(default=timezone.now)
    busy_until = models.DateTimeField(null=True)  # A worker is sending to it, or it has asked for a rest.

    def wants(self, event: str, workflow: str) -> bool:
        return (not self.events or event in self.events) and (not self.workflows or workflow in self.workflows)


class Delivery(models.Model):
    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    message_id = models.CharField(max_length=40)
    event = models.CharField(max_length=40, choices=Event.choices)
    body = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(null=True)  # None once it is delivered or given up.
    delivered = models.BooleanField(default=False)
    tries = models.JSONField(default=list)  # The time and the outcome of each.

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_deliveries"),
            models.Index(fields=["created_at"], name="deliveries_by_age"),
        ]

    @property
    def status(self) -> str:
        return "delivered" if self.delivered else "waiting" if self.due_at else "given up"
