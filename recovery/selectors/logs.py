"""The recovery log: one document on a run and those that replaced it."""

from django.db.models import QuerySet

from recovery.domain.recovery_log import run_story
from recovery.domain.times import format_time
from recovery.domain.values import JsonObject
from recovery.models import Actor, AuditEntry, Role, Run
from recovery.selectors.runs import view_of

LOG_FORMAT = 1


def audit_entries_visible_to(actor: Actor) -> QuerySet[AuditEntry]:
    workflows = actor.workflows(Role.AUDITOR)
    entries = AuditEntry.objects.select_related("run").defer("run__facts").order_by("-id")
    return entries if workflows is None else entries.filter(workflow__in=workflows)


def recovery_log(run: Run, *, with_arguments: bool) -> JsonObject:
    lineages = view_of(run).lineages
    assessments = lineages.assess()
    root = assessments[run.name].run.root
    lineage = sorted((a for a in assessments.values() if a.run.root == root), key=lambda a: len(a.run.ancestry))
    entries = AuditEntry.objects.filter(run__in=[lineages.rows[each.run.name] for each in lineage])
    return {
        "format": LOG_FORMAT,
        "workflow": run.workflow,
        "original_run": lineage[0].run.name,
        "as_of": format_time(lineages.now),
        "with_arguments": with_arguments,
        "runs": [run_story(each, with_arguments=with_arguments) for each in lineage],
        "decisions": [entry_report(entry) for entry in entries.select_related("run").order_by("id")],
    }


def entry_report(entry: AuditEntry) -> JsonObject:
    return {
        "entry": entry.pk,
        "at": format_time(entry.at),
        "kind": entry.kind,
        "refused": entry.refused,
        "by": entry.actor,
        "roles": entry.roles.split(),
        "policy_version": entry.policy_version,
        "run": entry.run.name if entry.run else None,
        "detail": entry.detail,
    }
