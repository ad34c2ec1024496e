"""What every process of one console must know of the store itself."""

from django.db import models


class StoreState(models.Model):
    """One row. It is restored with the rest, so a `place` that is not the true one shows a restore."""

    place = models.TextField()
    fencing_for = models.TextField(blank=True)  # The place at which a restore is being dealt with.
    fenced_to = models.BigIntegerField(default=0)  # The id of the last run that it has reached.
    swept_at = models.DateTimeField(null=True)
    sweepers_key = models.CharField(max_length=16, blank=True)  # A fingerprint of the secret key.

    class Meta:
        constraints = [models.CheckConstraint(condition=models.Q(id=1), name="one_store_state")]


class Counter(models.Model):
    """A total for the metrics. It is kept here, so that every process on every machine reports the same."""

    name = models.TextField(primary_key=True)
    value = models.BigIntegerField()
