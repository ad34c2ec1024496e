"""Legal holds. The audit log has their history."""

from django.db import models
from django.utils import timezone


class LegalHold(models.Model):
    workflow = models.TextField()
    run = models.ForeignKey("Run", models.PROTECT, null=True, related_name="+")  # None for the whole workflow.
    reason = models.TextField()
    by = models.TextField()
    at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return str(self.run) if self.run else f"{self.workflow} (every run)"
