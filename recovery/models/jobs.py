"""Work that one Celery worker at a time holds a lease on."""

from django.db import models
from django.utils import timezone


class LeasedJob(models.Model):
    """The schedule and the lease live here, so that a lost, late or doubled message changes nothing."""

    due_at = models.DateTimeField(null=True)
    woken_until = models.DateTimeField(null=True)  # A message is on its way, so no sweep sends another till then.
    lease = models.CharField(max_length=32, blank=True)
    leased_until = models.DateTimeField(null=True)
    stage = models.CharField(max_length=16, blank=True)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    @property
    def is_running(self) -> bool:
        return self.leased_until is not None and self.leased_until > timezone.now()
