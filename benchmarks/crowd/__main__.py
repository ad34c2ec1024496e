"""What the benchmarks do inside a store's own Django."""

import sys
from collections.abc import Callable

from benchmarks.frame.turns import milliseconds
from console.management import django_started


def fill(runs: str) -> None:
    from benchmarks.crowd import filling

    filling.fill(int(runs))


def sign_in(name: str) -> None:
    """Prints the session's cookie."""
    from django.conf import settings
    from django.test import Client

    from recovery.models import User

    client = Client()
    client.force_login(User.objects.get(username=name))
    print(client.cookies[settings.SESSION_COOKIE_NAME].OutputString([]))


def sweep() -> None:
    """One sweep for each line that it is sent. Prints its milliseconds and its number of queries."""
    from django.db import connection

    from recovery import tasks

    def count(execute: Callable[..., object], *query: object) -> object:
        queries.append(query)
        return execute(*query)

    queries: list[object] = []
    with connection.execute_wrapper(count):
        for _ in sys.stdin:
            queries.clear()
            print(milliseconds(tasks.sweep), len(queries), flush=True)


if __name__ == "__main__":
    with django_started():
        globals()[sys.argv[1]](*sys.argv[2:])
