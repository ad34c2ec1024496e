"""The append-only records, from which everything about a run can be derived again."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from django.db import DEFAULT_DB_ALIAS, connections, models
from django.utils import timezone

from recovery.domain.records import Record

ROWS_PER_INSERT = 100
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
        """Each a run's id, a record and its link. With `bulk_create`, an import spent a third of its lock here."""
        connection = connections[DEFAULT_DB_ALIAS]
        time, places = connection.ops.adapt_datetimefield_value, f"({', '.join(['%s'] * len(_COLUMNS))})"
        into, stored_at = f"{cls._meta.db_table} ({', '.join(map(connection.ops.quote_name, _COLUMNS))})", time(now)
        with connection.cursor() as cursor:
            for start in range(0, len(rows), ROWS_PER_INSERT):
                batch = rows[start : start + ROWS_PER_INSERT]
                values: list[int | str | None] = []
                for run, r, link in batch:
                    values += run, r.digest, cls.encode(r), str(r.type), time(r.at), r.action, link, stored_at
                cursor.execute(f"INSERT INTO {into} VALUES {', '.join([places] * len(batch))}", values)

    @staticmethod
    def encode(record: Record) -> str:
        return _encode(record).decode()

    @staticmethod
    def decode(data: str) -> Record:
        return _decode(data)

    @property
    def record(self) -> Record:
        return _decode(self.data)
