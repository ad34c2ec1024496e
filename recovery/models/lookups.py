"""The schedule of look-ups and probes. It lives here so that a lost, late or doubled message changes nothing."""

from django.db import models
from django.db.models import Q

from recovery.domain.pacing import Health


class Errand(models.Model):
    """Something to read at a destination."""

    destination = models.TextField()
    due_at = models.DateTimeField(null=True)  # None once asking again by itself cannot help.
    failing = models.BooleanField(default=False)  # Its destination was at fault last time.
    lease = models.CharField(max_length=32, blank=True)  # It is taken for as long as this slot lasts.

    class Meta:
        abstract = True


class Lookup(Errand):
    action = models.OneToOneField("Action", models.CASCADE, primary_key=True, related_name="lookup")
    tries = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [
            models.Index(fields=["destination", "due_at"], condition=Q(due_at__isnull=False), name="lookups_by_time")
        ]


class ProbeErrand(Errand):
    """A run's probes at one destination."""

    run = models.ForeignKey("Run", models.CASCADE, related_name="probe_errands", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "destination"], name="one_errand_per_destination")]
        indexes = [models.Index(fields=["destination", "due_at"], name="probes_by_time")]


class DestinationState(models.Model):
    """What every worker must know of a destination. Locking this row is how they take turns."""

    name = models.TextField(primary_key=True)
    settings = models.CharField(max_length=64, blank=True)  # A digest. What was learnt holds only for these.
    next_request_at = models.DateTimeField(null=True)
    answered_at = models.DateTimeField(null=True)

    fault = models.CharField(max_length=20, blank=True)
    problem = models.TextField(blank=True)
    faults = models.PositiveIntegerField(default=0)
    since = models.DateTimeField(null=True)
    paused_until = models.DateTimeField(null=True)

    tested_at = models.DateTimeField(null=True)
    test_passed = models.BooleanField(default=False)
    test_account = models.TextField(blank=True)
    test_detail = models.TextField(blank=True)

    @property
    def health(self) -> Health:
        return Health(self.fault, self.problem, self.faults, self.since, self.paused_until)


class Slot(models.Model):
    """One of the turns that a destination's `concurrency` allows at once. A killed worker's runs out."""

    lease = models.CharField(max_length=32, primary_key=True)
    destination = models.TextField()
    until = models.DateTimeField()
