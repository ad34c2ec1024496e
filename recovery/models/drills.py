"""Drills, their trials, and the release decisions that people sign."""

import msgspec
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.functional import cached_property

from recovery.domain.drills.report import Report
from recovery.domain.releases import Statement, Summary


class Drill(models.Model):
    class Status(models.TextChoices):
        RUNNING = "running"
        REPORTED = "reported"
        ABANDONED = "abandoned"

    workflow = models.TextField()
    version = models.TextField()
    opened_by = models.TextField()  # A token's name.
    opened_at = models.DateTimeField(default=timezone.now)
    policy_version = models.BigIntegerField()
    status = models.CharField(max_length=16, choices=Status.choices, default=Status.RUNNING)
    ended_at = models.DateTimeField(null=True)
    reason = models.TextField(blank=True)  # Why it was abandoned.
    data = models.TextField(blank=True)  # The report.
    totals = models.JSONField(default=dict)  # Its summary, so that a list or a run's page need not read it.

    class Meta:
        indexes = [
            models.Index(fields=["workflow", "version"], name="drills_of_a_version"),
            models.Index(fields=["opened_at"], condition=Q(status="running"), name="running_drills"),
        ]

    def __str__(self) -> str:
        """As it is named in records and the audit log. No user name can hold a space."""
        return f"drill {self.pk}"

    @cached_property
    def report(self) -> Report | None:
        return msgspec.json.decode(self.data, type=Report) if self.data else None

    @cached_property
    def summary(self) -> Summary | None:
        return msgspec.convert(self.totals, Summary) if self.totals else None

    @property
    def signed(self) -> "Release | None":
        return getattr(self, "release", None)


class TrialWorkflow(models.Model):
    drill = models.ForeignKey(Drill, models.CASCADE, related_name="trials")
    number = models.PositiveIntegerField()
    workflow = models.TextField(unique=True)
    changes = models.JSONField(default=dict)  # To the real workflow's policy.
    variations = models.PositiveIntegerField(default=0)  # How often its policy has changed; part of its revision.


class Release(models.Model):
    """The statement is kept word for word as it was signed."""

    drill = models.OneToOneField(Drill, models.PROTECT, related_name="release")
    data = models.TextField()
    signed_by = models.TextField()
    signed_at = models.DateTimeField(default=timezone.now)
    remark = models.TextField(blank=True)

    @cached_property
    def statement(self) -> Statement:
        return msgspec.json.decode(self.data, type=Statement)
