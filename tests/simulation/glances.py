"""Reads that a history makes at every turn. Building their SQL each time would take a quarter of its time."""

from functools import cache

from django.db import connection
from django.utils import timezone

from recovery.models import Lookup, Run
from recovery.selectors import queues
from recovery.services.accounts import COMMAND_LINE
from tests.simulation.checker import FINISHED

_READS = {
    "proposals": lambda: queues.second_person_queue(COMMAND_LINE).values_list("pk"),
    "approvals": lambda: queues.approval_queue(COMMAND_LINE).values_list("run", "key"),
    "unknown": lambda: queues.unknown_queue(COMMAND_LINE).values_list("run", "key", "lookup_basis", "flags"),
    "stuck": lambda: queues.stuck_queue(COMMAND_LINE).values_list("pk"),
    "unfinished": lambda: Run.objects.exclude(state__in=FINISHED).order_by("pk").values_list("pk", "grant"),
    "due runs": lambda: Run.objects.values_list("due_at", "resumes_itself"),
    "due look-ups": lambda: Lookup.objects.values_list("due_at"),
}


@cache
def _sql(name):
    return _READS[name]().query.sql_with_params()


def glance(name):
    with connection.cursor() as cursor:
        return cursor.execute(*_sql(name)).fetchall()


def sweep_has_work(*, look_ups=True):
    now, runs = timezone.now().replace(tzinfo=None), glance("due runs")
    times = [row[0] for row in (*runs, *(glance("due look-ups") if look_ups else ()))]
    return any(time and time <= now for time in times) or any(resumes for _, resumes in runs)
