"""From notices to messages. The causing transaction writes one row, however many people are to hear of it."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Count, Exists, Max, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from recovery.models import Action, Message, Notice, Proposal, QueueName, Run, Topic
from recovery.selectors.notices import Reader, is_on, readers, still_holds, wanted_by
from recovery.selectors.policy import current_policy
from recovery.services.locks import lock_job

QUIET = timedelta(seconds=30)  # A message goes once no notice has joined it for this long.
LONGEST_HOLD = timedelta(minutes=5)
OPEN_FOR = timedelta(hours=12)  # While it cannot be delivered, later notices join it.
KEPT = timedelta(days=14)
BATCH = 500


def gather() -> None:
    """Give the new notices to the messages of those who want them."""
    if not Notice.objects.filter(round=0).exists():
        return
    with transaction.atomic():
        lock_job("notices")
        now, round = timezone.now(), _last_round() + 1
        Notice.objects.filter(round=0).update(round=round)
        for reader in readers():
            fresh = Notice.objects.filter(wanted_by(reader), round=round)
            found = fresh.aggregate(count=Count("id"), deadline=Min("deadline", filter=Q(deadline__gt=now)))
            if found["count"]:
                # A reminder is no use unless there is time to act on it.
                hold = min(LONGEST_HOLD, (found["deadline"] - now) / 4) if found["deadline"] else LONGEST_HOLD
                _join(reader, round, now, now + hold)


def _last_round() -> int:
    lasts = Notice.objects.aggregate(last=Max("round")), Message.objects.aggregate(last=Max("last_round"))
    return max(each["last"] or 0 for each in lasts)


def _join(reader: Reader, round: int, now: datetime, hold_until: datetime) -> None:
    """Only the reader's newest message can take more, so that no two cover the same round."""
    newest = reader.messages.exclude(first_round=0).select_for_update().order_by("-id").first()
    if newest and newest.due_at and not newest.busy_until and newest.created_at > now - OPEN_FOR:
        newest.last_round, newest.hold_until = round, min(newest.hold_until, hold_until)
        if not newest.tries:
            newest.due_at = min(now + QUIET, newest.hold_until)
        newest.save()
    else:
        due_at = min(now + QUIET, hold_until)
        reader.messages.create(first_round=round, last_round=round, hold_until=hold_until, due_at=due_at)


def note_overdue() -> None:
    """Once for each wait that has outlasted its workflow's `overdue_after`."""
    if not is_on():
        return
    for workflow, rules in current_policy().rules.workflows.items():
        if rules.overdue_after is not None:
            with transaction.atomic():
                lock_job("overdue")
                Notice.objects.bulk_create(_overdue(workflow, timezone.now() - rules.overdue_after), BATCH)


def _overdue(workflow: str, before: datetime) -> Iterator[Notice]:
    def untold(queue: QueueName, since: str = "since", **subject: OuterRef) -> Q:
        return ~Q(Exists(Notice.objects.filter(topic=Topic.OVERDUE, queue=queue, since=OuterRef(since), **subject)))

    for queue, column in ((QueueName.OUTCOME_UNKNOWN, "in_doubt"), (QueueName.APPROVALS, "awaits_approver")):
        actions = Action.objects.filter(untold(queue, action=OuterRef("pk")), workflow=workflow, since__lte=before)
        for pk, run, since in actions.filter(**{column: True}).values_list("pk", "run", "since"):
            yield Notice(topic=Topic.OVERDUE, queue=queue, run_id=run, action_id=pk, since=since)
    queue = QueueName.STUCK_RUNS
    runs = Run.objects.filter(untold(queue, run=OuterRef("pk")), workflow=workflow, stuck=True, since__lte=before)
    for pk, since in runs.values_list("pk", "since"):
        yield Notice(topic=Topic.OVERDUE, queue=queue, run_id=pk, since=since)
    queue = QueueName.SECOND_PERSON
    waiting = Proposal.objects.filter(run__workflow=workflow, status=Proposal.Status.OPEN, at__lte=before)
    for pk, run, since in waiting.filter(untold(queue, "at", proposal=OuterRef("pk"))).values_list("pk", "run", "at"):
        yield Notice(topic=Topic.OVERDUE, queue=queue, run_id=run, proposal_id=pk, since=since)


def forget_old() -> None:
    """An overdue item's notice stays while the item does: it is the proof that people were told."""
    if not settings.RECOVERY_BASE_URL:
        return
    long_ago = timezone.now() - KEPT
    proofs = Notice.objects.filter(still_holds(), topic=Topic.OVERDUE)
    old: QuerySet[Message] | QuerySet[Notice]
    for old in (
        Message.objects.filter(created_at__lt=long_ago),
        Notice.objects.filter(created_at__lt=long_ago).exclude(pk__in=proofs),
    ):
        if old.exists():
            old.delete()
