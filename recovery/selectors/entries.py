"""Narrowing the audit log. Each way has an index of its own."""

from collections.abc import Iterator

from django.db import connection
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Lower
from django.db.models.lookups import Exact

from recovery.domain.exporting import View
from recovery.models import AuditEntry
from recovery.models.audit import REFUSED, RISKY, SELF_APPROVED

ENTRIES_PER_READ = 2000

_DUPLICATE = Q(data__contains='"flag":"duplicate"') | Q(data__contains='"flag":"possible_duplicate"')
_VIEWS = {
    View.ACCEPTED_RISKS: RISKY & Q(refused=False) & (Q(kind="proposal.seconded") | SELF_APPROVED),
    View.SELF_APPROVALS: SELF_APPROVED & Q(refused=False),
    View.DUPLICATES: Q(kind="flag.acknowledged", refused=False) & _DUPLICATE,
    View.REFUSALS: REFUSED,
}


def in_view(entries: QuerySet[AuditEntry], view: View) -> QuerySet[AuditEntry]:
    return entries.filter(_VIEWS[view])


def made_by(entries: QuerySet[AuditEntry], name: str) -> QuerySet[AuditEntry]:
    return entries.filter(Exact(Lower("actor"), Lower(Value(name))))


def kinds_of_entry() -> list[str]:
    """It skips through the index, where DISTINCT would read all of it."""
    first = f"SELECT MIN(kind) FROM {AuditEntry._meta.db_table}"
    skipping = f"SELECT ({first}) UNION ALL SELECT ({first} WHERE kind > found) FROM kinds WHERE found IS NOT NULL"
    with connection.cursor() as cursor:
        cursor.execute(f"WITH RECURSIVE kinds(found) AS ({skipping}) SELECT found FROM kinds WHERE found IS NOT NULL")
        return [kind for (kind,) in cursor.fetchall()]


def oldest_first(entries: QuerySet[AuditEntry]) -> Iterator[AuditEntry]:
    """In the order of time, which every index shares. No cursor stays open meanwhile."""
    rest = ordered = entries.order_by("at", "id")
    while page := list(rest[:ENTRIES_PER_READ]):
        yield from page
        rest = ordered.filter(Q(at__gt=page[-1].at) | Q(id__gt=page[-1].pk), at__gte=page[-1].at)
