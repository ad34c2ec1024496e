"""The store that the settings describe, on whichever database this pass uses."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import Group
from django.db import connection, transaction


@pytest.mark.django_db
def test_the_suite_runs_on_the_database_that_was_asked_for(request):
    connection.ensure_connection()
    assert connection.vendor == request.config.getoption("--database")


@pytest.mark.django_db
def test_commits_are_durable():
    expected = {
        "sqlite": {"PRAGMA journal_mode": "wal", "PRAGMA synchronous": 2},
        "postgresql": {"SHOW synchronous_commit": "on"},
    }
    with connection.cursor() as cursor:
        for query, value in expected[connection.vendor].items():
            cursor.execute(query)
            assert cursor.fetchone() == (value,)


def test_threads_that_read_then_write_lose_no_update(transactional_db):
    counter = Group.objects.create(name="0")

    def count(_):
        with transaction.atomic():
            row = Group.objects.select_for_update().get(pk=counter.pk)
            row.name = str(int(row.name) + 1)
            row.save()
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(20)))
    assert Group.objects.get().name == "20"
