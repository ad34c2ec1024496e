"""The recovery log: one document on a run and those that replaced it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.db.models import Min, QuerySet

from recovery.domain.assessment import Assessment
from recovery.domain.logs.document import log_document
from recovery.domain.logs.lineage import Lineage
from recovery.domain.stories import run_story
from recovery.domain.times import format_time
from recovery.domain.values import JsonObject
from recovery.models import Actor, AuditEntry, Export, Role, Run
from recovery.models.statements import chunks
from recovery.selectors.lineages import Lineages
from recovery.selectors.policy import current_policy

RUNS_PER_READ = 100


def audit_entries_visible_to(actor: Actor) -> QuerySet[AuditEntry]:
    workflows = actor.workflows(Role.AUDITOR)
    entries = AuditEntry.objects.select_related("run").defer("run__facts").order_by("-at", "-id")
    return entries if workflows is None else entries.filter(workflow__in=workflows)


def runs_audited_by(actor: Actor) -> QuerySet[Run]:
    workflows = actor.workflows(Role.AUDITOR)
    return Run.objects.all() if workflows is None else Run.objects.filter(workflow__in=workflows)


def exports_of(actor: Actor) -> QuerySet[Export]:
    return Export.objects.filter(user=actor.user_id).order_by("-id")


def recovery_log(run: Run, *, with_arguments: bool) -> JsonObject:
    """The document, followed by each run's story as the API tells it."""
    lineage = lineage_of(run)
    stories = [run_story(each, with_arguments=with_arguments, for_the_log=True) for each in lineage.assessments]
    return log_document(lineage, with_arguments=with_arguments) | {"runs": stories}


def lineage_of(run: Run) -> Lineage:
    return next(iter(_read(run.workflow, [run.name], with_entries=True).values()))


def lineages_in(runs: QuerySet[Run], *, with_entries: bool = True) -> Iterator[tuple[int, Lineage]]:
    """Each once, with the id of its first row. `runs` must hold whole lineages. No cursor stays open meanwhile."""
    rows, last = runs.order_by("id").values_list("pk", "workflow", "root", "name"), 0
    while page := list(rows.filter(pk__gt=last)[:RUNS_PER_READ]):
        last, found = page[-1][0], dict[int, Lineage]()
        for workflow in {row[1] for row in page}:
            relatives = Run.objects.filter(workflow=workflow, root__in={row[2] for row in page if row[1] == workflow})
            firsts = set(relatives.values("root").annotate(first=Min("id")).values_list("first", flat=True))
            found |= _read(workflow, [row[3] for row in page if row[0] in firsts], with_entries=with_entries)
        yield from sorted(found.items())


def _read(workflow: str, names: Sequence[str], *, with_entries: bool) -> dict[int, Lineage]:
    lineages = Lineages(workflow, policy=current_policy())
    lineages.include(names)
    lineages.read_whole(names)
    assessments = lineages.assess()
    by_root: dict[str, list[Assessment]] = {assessments[name].run.root: [] for name in names}
    for each in sorted(assessments.values(), key=lambda each: (len(each.run.ancestry), each.run.name)):
        by_root.get(each.run.root, []).append(each)
    rows = {root: [lineages.rows[each.run.name] for each in members] for root, members in by_root.items()}
    entries = _entries(rows) if with_entries else {}
    erased = {root: {row.name: row.erased_at for row in rows[root] if row.erased_at} for root in rows}
    return {
        min(row.pk for row in rows[root]): Lineage(members, lineages.records, entries.get(root, []), erased[root])
        for root, members in by_root.items()
    }


def _entries(rows: dict[str, list[Run]]) -> dict[str, list[JsonObject]]:
    known = {row.pk: (root, row) for root, members in rows.items() for row in members}
    stored = [entry for chunk in chunks(known) for entry in AuditEntry.objects.filter(run__in=chunk)]
    found = defaultdict(list)
    for entry in sorted(stored, key=lambda each: each.pk):
        root, entry.run = known[entry.run_id or 0]
        found[root].append(entry_report(entry))
    return found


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
