"""The append-only records, from which everything about a run can be derived again."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from django.db import models
from django.utils import timezone

from recovery.domain.records import Record
from recovery.models import statements

_COLUMNS = ("run_id", "digest", "data", "type", "at", "action", "link", "stored_at")

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Record).decode


class StoredRecord(models.Model):
    run = models.ForeignKey("Run", models.PROTECT, related_name="records", db_index=False)
    digest = models.CharField(max_length=64)
    # Text and not jsonb, which refuses NUL and rewrites numbers. The other columns only serve to find it.
    data = models.TextField()
    type = models.TextField()
    at = models.DateTimeField()
    action = models.TextField(blank=True)
    link = models.TextField(blank=True)  # What ties it to other actions: its arguments, or its approval id.
    stored_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "digest"], name="each_record_once")]
        indexes = [
            models.Index(fields=["run", "action"], name="records_of_an_action"),
            models.Index(fields=["run", "link"], name="records_of_a_link"),
        ]

    @classmethod
    def insert(cls, rows: Sequence[tuple[int, Record, str]], now: datetime) -> None:
        """Each a run's id, a record and its link."""
        values = ((run, r.digest, cls.encode(r), str(r.type), r.at, r.action, link, now) for run, r, link in rows)
        statements.insert(cls, _COLUMNS, values)

    @staticmethod
    def encode(record: Record) -> str:
        return _encode(record).decode()

    @staticmethod
    def decode(data: str) -> Record:
        return _decode(data)

    @property
    def record(self) -> Record:
        return _decode(self.data)
