"""Prints how long `bulk_create` takes to store a console's records again, in their emptied table."""

import os
import time

import django
from django.db import connection, transaction

BATCH = 1000


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "console.settings"
    django.setup()
    from recovery.models import StoredRecord  # Models can be imported only once Django has started.

    columns = [field.attname for field in StoredRecord._meta.concrete_fields if not field.primary_key]
    rows = list(StoredRecord.objects.order_by("id").values(*columns))
    with connection.cursor() as cursor:
        cursor.execute(f"TRUNCATE {StoredRecord._meta.db_table} CASCADE")
    started = time.perf_counter()
    with transaction.atomic():
        for first in range(0, len(rows), BATCH):
            StoredRecord.objects.bulk_create(StoredRecord(**row) for row in rows[first : first + BATCH])
    print(time.perf_counter() - started)


if __name__ == "__main__":
    main()
