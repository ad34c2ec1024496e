"""The feed as a SIEM polls it, a page at a time."""

from recovery.domain.exporting import Format, Order
from recovery.models import Actor, Leaf
from recovery.selectors.sampling import entries_to_feed
from recovery.services import audit, bundles
from recovery.services.exporting.making import require_auditor

FEED_READ = "log.feed_read"


def read_feed(*, actor: Actor, cursor: int, limit: int, workflow: str = "") -> bundles.Feed:
    """A read is logged unless all it gave was earlier reads: otherwise a poller would feed on itself for ever."""
    order = Order(Format.JSONL, workflow)
    require_auditor(actor, order)
    page = bundles.feed(entries=entries_to_feed(actor, order), cursor=cursor, limit=limit)
    passed = Leaf.objects.filter(pk__gte=cursor, pk__lt=page.next_cursor)
    if page.count and passed.exclude(entry__kind=FEED_READ).exists():
        read = {"selection": order.selection, "cursor": cursor, "next_cursor": page.next_cursor, "count": page.count}
        audit.record(FEED_READ, actor, read)
    return page
