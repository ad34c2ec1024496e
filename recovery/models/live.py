"""Which process holds each live epoch, and when the console was there to hear from it."""

from django.db import models


class Holder(models.Model):
    run = models.ForeignKey("Run", models.CASCADE, related_name="holders", db_index=False)
    epoch = models.PositiveIntegerField()
    process = models.CharField(max_length=64)  # A hash of the value that the worker's process made up.
    name = models.TextField()  # For people: the token and the sandbox.
    grant = models.CharField(max_length=40, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "epoch"], name="one_holder_per_epoch")]


class Uptime(models.Model):
    """A stretch in which some web process was accepting records. The gaps between stretches are outages."""

    since = models.DateTimeField()
    until = models.DateTimeField()
