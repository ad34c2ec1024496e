"""Uploads, sources, and what became of the runs that they brought."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from recovery.models import Action, Actor, Run, Source, Upload
from recovery.models.statements import chunks
from recovery.selectors.runs import runs_visible_to


def uploads_of(actor: Actor) -> QuerySet[Upload]:
    """Only one's own: a report names files and tools of any workflow that its maker may import."""
    return Upload.objects.filter(user_id=actor.user_id or 0).order_by("-id")


def runs_of(upload: Upload, actor: Actor) -> list[Run]:
    found = runs_visible_to(actor).in_bulk(upload.first_runs)
    return [found[pk] for pk in upload.first_runs if pk in found]


def sources() -> QuerySet[Source]:
    held = Count("sightings", filter=Q(sightings__moved_at__isnull=False))
    return Source.objects.annotate(held_back=held).order_by("name")


def stored_among(names: Iterable[tuple[str, str]]) -> Iterator[QuerySet[Run]]:
    """The runs with these workflows and names, a query at a time. Give each workflow's names together."""
    for workflow, group in groupby(names, itemgetter(0)):
        for chunk in chunks(run for _, run in group):
            yield Run.objects.filter(workflow=workflow, name__in=chunk)


def needing_a_person(names: Iterable[tuple[str, str]]) -> list[int]:
    """The ids of those runs that are in a queue."""
    queued = Action.objects.filter(Q(in_doubt=True) | Q(awaits_approver=True), run=OuterRef("pk"))
    found = (runs.filter(Q(stuck=True) | Exists(queued)).order_by("name") for runs in stored_among(names))
    return [pk for runs in found for pk in runs.values_list("pk", flat=True)]
