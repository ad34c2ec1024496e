"""The schedule of look-ups. It lives here so that a lost, late or doubled message changes nothing."""

from django.db import models
from django.db.models import Q


class Lookup(models.Model):
    action = models.OneToOneField("Action", models.CASCADE, primary_key=True, related_name="lookup")
    destination = models.TextField()
    due_at = models.DateTimeField(null=True)  # None once asking again by itself cannot help.
    tries = models.PositiveIntegerField(default=0)
    woken_until = models.DateTimeField(null=True)  # A message is on its way, so no sweep sends another till then.
    lease = models.CharField(max_length=32, blank=True)
    leased_until = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_lookups")]
