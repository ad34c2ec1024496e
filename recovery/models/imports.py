"""Imports that a Celery worker does: uploads, and sources that are read on a schedule."""

from datetime import timedelta

import msgspec
from django.db import models
from django.db.models import Q

from recovery.models.jobs import LeasedJob


class FileSummary(msgspec.Struct, omit_defaults=True):
    name: str
    runs: int = 0
    records: int = 0
    new_records: int = 0
    problem: str = ""  # If there is one, nothing of the file was stored.
    warnings: list[str] = []


class Summary(msgspec.Struct, omit_defaults=True):
    """An import's report, cut to a size that a page can show."""

    files: list[FileSummary] = []  # Those with a problem first.
    more_files: int = 0
    new_records: int = 0
    warnings: list[str] = []


class ImportJob(LeasedJob):
    choices = models.TextField(default="{}")  # JSON.
    report = models.TextField(default="{}")  # JSON.

    class Meta:
        abstract = True

    @property
    def summary(self) -> Summary:
        return msgspec.json.decode(self.report, type=Summary)


class Upload(ImportJob):
    user = models.ForeignKey("User", models.CASCADE, related_name="uploads")
    only_draft = models.BooleanField(default=False)
    salt = models.CharField(max_length=64, blank=True)  # With the console's secret key, it opens the parts.
    file_count = models.PositiveIntegerField(default=0)
    size = models.BigIntegerField(default=0)
    tries = models.PositiveIntegerField(default=0)
    finished_at = models.DateTimeField(null=True)
    draft = models.TextField(blank=True)
    first_runs = models.JSONField(default=list)  # The ids of some of its runs, from those that needed a person.
    queued_count = models.PositiveIntegerField(default=0)

    class Meta:
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_uploads")]


class UploadPart(models.Model):
    """Encrypted, since the files' secrets are not masked yet."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="parts", db_index=False)
    number = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["upload", "number"], name="each_part_once")]


class Source(ImportJob):
    """It is paused while `due_at` is None."""

    class Kind(models.TextChoices):
        FOLDER = "folder", "Folder"
        LANGGRAPH_POSTGRES = "langgraph_postgres", "LangGraph PostgreSQL database"

    name = models.TextField(unique=True)
    kind = models.CharField(max_length=24, choices=Kind.choices)
    location = models.TextField()  # A path, or the name of the variable that holds a URL. Never the URL.
    every = models.DurationField(default=timedelta(minutes=1))
    succeeded_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)  # The time of `error`, which a later success leaves on show.

    @property
    def is_failing(self) -> bool:
        return self.failed_at is not None and (self.succeeded_at is None or self.succeeded_at < self.failed_at)


class Sighting(models.Model):
    """One state of a file, or of a thread in one, that a source has read and need not read again."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="sightings", db_index=False)
    key = models.CharField(max_length=64)  # A digest of its name and its stamp.
    found_in = models.TextField(blank=True)  # For a thread: the name of its file, or of its database.
    moved_at = models.DateTimeField(null=True)  # For a thread that is held back: when it last moved, at the latest.
    workflow = models.TextField(blank=True)  # For such a thread: whose `stale_after` it waits for.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "key"], name="each_sighting_once")]
