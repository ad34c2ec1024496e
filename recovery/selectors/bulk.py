"""A person's own bulk jobs."""

from django.db.models import Count, QuerySet

from recovery.models import Actor, BulkItem, BulkJob


def jobs_of(actor: Actor) -> QuerySet[BulkJob]:
    return BulkJob.objects.filter(user=actor.user_id or 0)


def started_jobs(actor: Actor) -> QuerySet[BulkJob]:
    return jobs_of(actor).filter(started_at__isnull=False).annotate(size=Count("items")).order_by("-id")


def items_of(actor: Actor, job: BulkJob) -> QuerySet[BulkItem]:
    """Of the workflows that the person can still see."""
    items, workflows = job.items.select_related("run").defer("run__facts").order_by("id"), actor.workflows()
    return items if workflows is None else items.filter(run__workflow__in=workflows)


def counts_of(job: BulkJob) -> dict[str, int]:
    counts = dict(job.items.values_list("status").annotate(Count("id")).order_by())
    return {status: counts[status] for status in BulkItem.Status.values if status in counts}
