"""One decision over many items: the set that was previewed, and how far its work has come."""

from django.db import models
from django.db.models import Q
from django.utils import timezone


class BulkJob(models.Model):
    user = models.ForeignKey("User", models.CASCADE, related_name="+")
    operation = models.CharField(max_length=20)
    kind = models.CharField(max_length=20)  # Of its items, as their queue names it.
    origin = models.TextField(blank=True)  # The address of the list that it was made from.
    orders = models.TextField(blank=True)  # What the person typed for all its items, masked.
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)  # Until then it is only a preview.
    due_at = models.DateTimeField(null=True)  # When to wake a worker again, unless an item is finished before.
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_bulk_jobs"),
            models.Index(fields=["created_at"], name="bulk_jobs_by_age"),
        ]


class BulkItem(models.Model):
    class Status(models.TextChoices):
        WAITING = "waiting"
        DONE = "done"
        PROPOSED = "proposed"
        SKIPPED = "skipped"  # It changed after the preview.
        REFUSED = "refused"
        FAILED = "failed"
        LEFT_OUT = "left_out"

    job = models.ForeignKey(BulkJob, models.CASCADE, related_name="items")
    run = models.ForeignKey("Run", models.CASCADE, related_name="+", db_index=False)
    row_id = models.BigIntegerField()  # Of its run, action or proposal.
    version = models.BigIntegerField()  # As previewed.
    own_moves = models.BigIntegerField(default=0)  # How far this job's earlier items have moved that version.
    sight = models.TextField()  # What the preview showed.
    receipt = models.TextField(blank=True)
    status = models.CharField(max_length=16, choices=Status.choices, default=Status.WAITING)
    note = models.TextField(blank=True)
