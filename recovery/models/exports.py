"""Exports that were ordered on a page or through the API. The file lies in the database, which every machine sees."""

from datetime import datetime, timedelta
from typing import Literal

import msgspec
from django.db import models
from django.db.models import Q

from recovery.domain.exporting import Order
from recovery.models.accounts import Actor
from recovery.models.jobs import LeasedJob

FILE_LIFE = timedelta(days=1)


class Contents(msgspec.Struct):
    """What an export turned out to hold."""

    entries: int | None = None
    logs: int | None = None
    effects: int | None = None
    misses: list[str] = []
    next_cursor: int | None = None
    size: int = 0
    sha256: str = ""

    def __str__(self) -> str:
        counts = (
            (self.logs, "recovery log", "recovery logs"),
            (self.entries if self.logs is None else self.entries or None, "entry", "entries"),
            (self.effects, "effect", "effects"),
        )
        told = ", ".join(f"{count:,} {one if count == 1 else many}" for count, one, many in counts if count is not None)
        return told if self.next_cursor is None else f"{told}; the next cursor is {self.next_cursor}"


class Export(LeasedJob):
    user = models.ForeignKey("User", models.CASCADE, related_name="exports")
    asker = models.TextField()  # JSON: the actor as it was, since a token can hold less than its user.
    ordered = models.TextField()  # JSON.
    tries = models.PositiveIntegerField(default=0)
    finished_at = models.DateTimeField(null=True)
    report = models.TextField(default="{}")  # JSON.
    signature = models.TextField(blank=True)  # The signed statement that goes beside a population.

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_exports"),
            models.Index(fields=["finished_at"], name="exports_by_age"),
        ]

    @property
    def actor(self) -> Actor:
        return msgspec.json.decode(self.asker, type=Actor)

    @property
    def order(self) -> Order:
        return msgspec.json.decode(self.ordered, type=Order)

    @property
    def contents(self) -> Contents:
        return msgspec.json.decode(self.report, type=Contents)

    @property
    def with_arguments(self) -> bool:
        return self.actor.sees_arguments and not self.order.without_arguments

    @property
    def kept_until(self) -> datetime | None:
        return self.finished_at + FILE_LIFE if self.finished_at else None

    @property
    def status(self) -> Literal["waiting", "running", "ready", "failed"]:
        if self.finished_at:
            return "failed" if self.error else "ready"
        return "running" if self.is_running else "waiting"


class ExportPart(models.Model):
    export = models.ForeignKey(Export, models.CASCADE, related_name="parts", db_index=False)
    number = models.PositiveIntegerField()
    data = models.BinaryField()  # Compressed with zlib.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["export", "number"], name="each_export_part_once")]
