"""The runs and entries that an order for an export selects, among those that its auditor may see."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from recovery.domain.errors import BadInput
from recovery.domain.exporting import Order, View
from recovery.domain.logs.effects import effects_of
from recovery.domain.terms import terms_in, whole
from recovery.domain.trial_policy import MARK
from recovery.models import Action, Actor, AuditEntry, Role, Run, StoredRecord, Term
from recovery.models.statements import chunks
from recovery.selectors.entries import in_view, made_by
from recovery.selectors.logs import audit_entries_visible_to, lineages_in, runs_audited_by

MAX_RUNS_MATCHED = 10_000


@dataclass(frozen=True)
class Sample:
    runs: QuerySet[Run]  # Whole lineages.
    entries: QuerySet[AuditEntry]
    backing: QuerySet[AuditEntry]  # The same, and all others that the runs' logs tell of.
    misses: list[str]


def candidates(actor: Actor, order: Order) -> QuerySet[Run]:
    """By workflow and name alone. A name that fits no run is more likely a slip than a wish for an empty file."""
    runs = runs_audited_by(actor)
    if order.workflow:
        runs = runs.filter(workflow=order.workflow)
        if not (runs.exists() or audit_entries_visible_to(actor).filter(workflow=order.workflow).exists()):
            raise BadInput(f"nothing is on record for a workflow named {order.workflow}")
    if order.run and not (runs := runs.filter(name=order.run)).exists():
        raise BadInput(f"there is no run named {order.run}")
    return runs


def sample_of(actor: Actor, order: Order) -> Sample:
    entries, visible = chosen_entries(actor, order), audit_entries_visible_to(actor)
    runs = runs_audited_by(actor).filter(**{"workflow": order.workflow} if order.workflow else {})
    named = candidates(actor, order)
    if order.run:
        runs = _whole(named)
    if order.leaves_drills_out:
        runs = runs.exclude(workflow__contains=MARK)
    if order.tool:
        runs = runs.filter(_a_relative(Action, Q(tool=order.tool)))
    of_some_runs, active = runs, _active(order, entries)
    runs, misses = runs.filter(active), []
    if order.references:
        matched = _matched(runs, order.references, actor.sees_arguments and not order.without_arguments)
        misses = [each for each in order.references if each not in matched]
        runs = of_some_runs = _whole(Run.objects.filter(pk__in=set().union(*matched.values())))
    if order.run or order.references:
        entries = entries.filter(run__in=list(of_some_runs.values_list("pk", flat=True)))
        return Sample(runs, entries, visible.filter(run__in=list(runs.values_list("pk", flat=True))), misses)
    if order.tool:
        entries = entries.filter(Exists(of_some_runs.filter(pk=OuterRef("run"))))
    if not (order.since or order.until or order.narrows_entries):
        return Sample(runs, entries, entries, misses)
    return Sample(runs, entries, entries | visible.filter(Exists(runs.filter(pk=OuterRef("run")))), misses)


def chosen_entries(actor: Actor, order: Order) -> QuerySet[AuditEntry]:
    given = {name: value for name in ("workflow", "kind") if (value := getattr(order, name))}
    entries = audit_entries_visible_to(actor).filter(_within("at", order), **given)
    entries = made_by(entries, order.by) if order.by else entries
    return in_view(entries, order.view) if order.view else entries


def entries_to_feed(actor: Actor, order: Order) -> QuerySet[AuditEntry] | None:
    """None for the whole log, which the feed then reads straight from its leaves."""
    return sample_of(actor, order).entries if order.selection or not actor.has(Role.AUDITOR) else None


def unacknowledged_duplicates(actor: Actor, order: Order) -> QuerySet[Action]:
    """No entry speaks of them yet. They are in the outcome-unknown queue, whose index finds them."""
    flagged = Action.objects.filter(_within("since", order), in_doubt=True, flags__contains="duplicate")
    for workflows in (actor.workflows(Role.AUDITOR), {order.workflow} if order.workflow else None):
        flagged = flagged if workflows is None else flagged.filter(workflow__in=workflows)
    return flagged.select_related("run").defer("run__facts").order_by("-since", "-id")


def _within(column: str, order: Order) -> Q:
    bounds: dict[str, datetime | None] = {f"{column}__gte": order.since, f"{column}__lt": order.until}
    return Q(**{lookup: time for lookup, time in bounds.items() if time})


def _a_relative(model: type[Action | StoredRecord | AuditEntry], condition: Q) -> Q:
    """Whether any run of the lineage has such a row."""
    return _in_lineage(Exists(model._default_manager.filter(condition, run=OuterRef("pk"))))


def _in_lineage(condition: Exists | Q) -> Q:
    return Q(Exists(Run.objects.filter(condition, workflow=OuterRef("workflow"), root=OuterRef("root"))))


def _active(order: Order, entries: QuerySet[AuditEntry]) -> Q:
    """The lineages that the order's period, person, kind and view have something to do with."""
    entered = _in_lineage(Exists(entries.filter(run=OuterRef("pk"))))
    if order.view == View.DUPLICATES and not (order.by or order.kind):
        return entered | _a_relative(Action, Q(flags__contains="duplicate") & _within("since", order))
    if order.narrows_entries:
        return entered
    if not (order.since or order.until):
        return Q()
    recorded = _a_relative(StoredRecord, _within("at", order))
    # A framework's files are dated when they were read, and the calls in them earlier.
    if order.effects:
        return recorded | _in_lineage(Q(has_files=True))
    return recorded | entered | _a_relative(Action, _within("since", order))


def _whole(runs: QuerySet[Run]) -> QuerySet[Run]:
    roots, ids = defaultdict(set), list[int]()
    for workflow, root in runs.values_list("workflow", "root"):
        roots[workflow].add(root)
    for workflow, names in roots.items():
        for chunk in chunks(names):
            ids += Run.objects.filter(workflow=workflow, root__in=chunk).values_list("pk", flat=True)
    return Run.objects.filter(pk__in=ids)


def _matched(runs: QuerySet[Run], references: list[str], with_arguments: bool) -> dict[str, set[int]]:
    """For each reference that was found, the runs that hold it whole: 1042 finds order-1042, and not order-10420."""
    wanted = {each: whole(each.lstrip("#")) for each in references}
    terms = Term.objects.filter(Exists(runs.filter(pk=OuterRef("run"))), text__in=set(wanted.values()))
    hits = list(terms.values_list("text", "run", "private").distinct()[: 2 * MAX_RUNS_MATCHED + 1])
    if len(hits) > 2 * MAX_RUNS_MATCHED or len({run for _, run, _ in hits}) > MAX_RUNS_MATCHED:
        raise BadInput(f"the list matches more than the limit of {MAX_RUNS_MATCHED:,} runs; split it, or name a period")
    found = defaultdict(set)
    for text, run, private in hits:
        if with_arguments or not private:
            found[text].add(run)
    # Without the permission, a match on arguments would give them away. Only a receipt that the log shows may match.
    hidden = _whole(Run.objects.filter(pk__in={run for text, run, _ in hits if run not in found[text]}))
    for run, lineage in lineages_in(hidden, with_entries=False):
        for effect in effects_of(lineage):
            for text in terms_in(effect.receipt_shown(with_arguments=False)):
                found[text].add(run)
    return {reference: found[text] for reference, text in wanted.items() if found[text]}
