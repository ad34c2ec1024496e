"""Policy, one row for each change. The newest row says where each table of today's policy is written."""

import uuid

from django.db import models
from django.utils import timezone


class PolicyVersion(models.Model):
    uid = models.UUIDField(default=uuid.uuid4, unique=True)  # Unlike the id, never reused after a rollback or restore.
    text = models.TextField(blank=True)  # What was applied.
    by = models.TextField()
    at = models.DateTimeField(default=timezone.now)
    second_person = models.BooleanField(default=True)  # For workflows that do not say.
    workflows = models.JSONField(default=dict)  # By name, the version whose text defines it.
    destinations = models.JSONField(default=dict)
    revisions = models.JSONField(default=dict)  # By workflow, the version that last changed its rules.
    base_revision = models.BigIntegerField(default=0)  # The version that last changed every workflow's.
