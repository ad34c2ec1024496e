import hashlib
from datetime import datetime
from typing import ClassVar, Self

from django.db import connection, models
from django.utils import timezone

COUNTERS = 1000
ROWS = 10_000  # As many as the smaller store has runs. Counting a million would make any page look quick.


class Key(models.Model):
    digest: "models.CharField[str, str]" = models.CharField(max_length=64, unique=True)
    objects: ClassVar["models.Manager[Self]"] = models.Manager()


class Counter(models.Model):
    entries: "models.IntegerField[int, int]" = models.IntegerField(default=0)
    objects: ClassVar["models.Manager[Self]"] = models.Manager()


class Entry(models.Model):
    counter: "models.ForeignKey[Counter, Counter]" = models.ForeignKey(Counter, models.CASCADE)
    body: "models.JSONField[object, object]" = models.JSONField()
    objects: ClassVar["models.Manager[Self]"] = models.Manager()


class Row(models.Model):
    name: "models.TextField[str, str]" = models.TextField()
    workflow: "models.TextField[str, str]" = models.TextField()
    state: "models.TextField[str, str]" = models.TextField()
    since: "models.DateTimeField[datetime, datetime]" = models.DateTimeField(default=timezone.now)
    objects: ClassVar["models.Manager[Self]"] = models.Manager()


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def create_tables(token: str) -> None:
    with connection.schema_editor() as editor:
        for model in (Key, Counter, Entry, Row):
            editor.create_model(model)
    Key.objects.create(digest=digest_of(token))
    Counter.objects.bulk_create(Counter() for _ in range(COUNTERS))
    Row.objects.bulk_create(Row(name=f"order-{n}", workflow="refunds", state="interrupted") for n in range(ROWS))
    with connection.cursor() as cursor:
        cursor.execute(f"VACUUM ANALYZE {Counter._meta.db_table}, {Row._meta.db_table}")
