"""The audit log: one row for each decision, refusal and change, written in the same transaction."""

import msgspec
from django.db import models
from django.utils import timezone

from recovery.domain.values import JsonObject


class AuditEntry(models.Model):
    at = models.DateTimeField(default=timezone.now)
    kind = models.CharField(max_length=40)
    refused = models.BooleanField(default=False)
    actor = models.TextField()
    roles = models.TextField(blank=True)  # Those held for this workflow at the time, with spaces between.
    workflow = models.TextField(blank=True)
    run = models.ForeignKey("Run", models.PROTECT, null=True, related_name="audit_entries")
    policy_version = models.BigIntegerField(default=0)
    data = models.TextField()  # Never arguments or results: they have a permission of their own.

    @property
    def detail(self) -> JsonObject:
        return msgspec.json.decode(self.data, type=dict)
