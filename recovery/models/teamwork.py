"""What people keep beside the evidence. None of it is a record, so none of it moves a run's version."""

from django.db import models
from django.utils import timezone


class Comment(models.Model):
    run = models.ForeignKey("Run", models.CASCADE, related_name="comments")
    action = models.TextField(blank=True)  # Its key. Empty for the run itself.
    author = models.TextField()
    text = models.TextField()
    escalated_to = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)


class Presence(models.Model):
    """A person has an item open."""

    run = models.ForeignKey("Run", models.CASCADE, related_name="+", db_index=False)
    action = models.TextField(blank=True)
    user = models.ForeignKey("User", models.CASCADE, related_name="+")
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "action", "user"], name="present_once")]


class SavedFilter(models.Model):
    user = models.ForeignKey("User", models.CASCADE, related_name="saved_filters", db_index=False)
    name = models.TextField()
    queue = models.CharField(max_length=20)
    query = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "name"], name="one_filter_per_name")]
