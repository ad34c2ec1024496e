import hashlib
from typing import ClassVar, Self

from django.db import connection, models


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


def digest_of(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def create_tables(token: str) -> None:
    with connection.schema_editor() as editor:
        for model in (Key, Counter, Entry):
            editor.create_model(model)
    Key.objects.create(digest=digest_of(token))
    Counter.objects.create()
