"""Runs as the rules see them at this moment."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db import connection
from django.db.models import QuerySet

from recovery.domain.assessment import Assessment
from recovery.domain.records import Record
from recovery.models import Actor, Run
from recovery.selectors.lineages import Lineages
from recovery.selectors.policy import CurrentPolicy, current_policy

RUNS_PER_READ = 500


@dataclass(frozen=True)
class RunView:
    """A run, judged afresh from all its records. `version` is what a decision made on this view must name."""

    row: Run
    version: int
    assessment: Assessment
    lineages: Lineages

    @property
    def policy(self) -> CurrentPolicy:
        return self.lineages.policy

    @property
    def records(self) -> list[Record]:
        """In the order in which things happened."""
        return sorted(self.lineages.records[self.row.name].values(), key=lambda r: (r.at, r.number, r.position))


def runs_visible_to(actor: Actor) -> QuerySet[Run]:
    workflows = actor.workflows()
    runs = Run.objects.select_related("assignee").defer("facts")
    return runs if workflows is None else runs.filter(workflow__in=workflows)


def view_of(run: Run) -> RunView:
    # The version is read before the records, so that it can only be older than what is shown.
    lineages = Lineages(run.workflow)
    lineages.include([run.name])
    lineages.read_whole([run.name])
    return RunView(lineages.rows[run.name], lineages.version(run.name), lineages.assess()[run.name], lineages)


def pages_of_runs(size: int) -> Iterator[tuple[str, list[str]]]:
    """Every run's name, a page of one workflow at a time."""
    for workflow in list(Run.objects.order_by("workflow").values_list("workflow", flat=True).distinct()):
        names, last = Run.objects.filter(workflow=workflow).order_by("name").values_list("name", flat=True), None
        while page := list((names if last is None else names.filter(name__gt=last))[:size]):
            yield workflow, page
            last = page[-1]


def workflows_behind(policy: CurrentPolicy) -> list[str]:
    """Those with a run that was derived under older rules. Every sweep asks, so it is one query for all of them."""
    if not policy.revisions:
        return []
    pairs = ", ".join(["(%s, %s)"] * len(policy.revisions))
    # MIN reads one entry of an index. For EXISTS, a planner with old statistics may scan the table.
    oldest = f"SELECT MIN(policy_revision) FROM {Run._meta.db_table} WHERE workflow = given.column1"
    with connection.cursor() as cursor:
        values = [value for workflow in policy.revisions for value in (workflow, policy.revision(workflow))]
        cursor.execute(f"SELECT column1 FROM (VALUES {pairs}) AS given WHERE ({oldest}) < column2", values)
        return [workflow for (workflow,) in cursor.fetchall()]


def assess_all(now: datetime) -> Iterator[Assessment]:
    policy = current_policy()
    for workflow, names in pages_of_runs(RUNS_PER_READ):
        lineages = Lineages(workflow, now=now, policy=policy)
        lineages.include(names)
        lineages.read_whole(names)
        assessments = lineages.assess()
        yield from (assessments[name] for name in names)
