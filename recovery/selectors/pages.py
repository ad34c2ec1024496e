"""Reads that only the pages need."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, TypeVar

from django.db.models import Exists, OuterRef, Q, QuerySet

from recovery.domain.records import Record
from recovery.domain.trial_policy import MARK
from recovery.domain.values import digest
from recovery.models import Action, Actor, Claim, Lookup, PolicyVersion, Proposal, Run, StoredRecord, User
from recovery.models.statements import chunks, fetch, moment, select
from recovery.selectors import queues
from recovery.selectors.runs import RunView, runs_visible_to

Item = TypeVar("Item", Run, Action, Proposal)

MOST_RECENT_RECORDS = 200

_OPEN_PROPOSALS = "run_id = {} AND status = 'open' ORDER BY id"


def doubts(actor: Actor) -> QuerySet[Action]:
    """The outcome-unknown queue. `proposed` marks those that already wait for a second person."""
    proposals = Proposal.objects.filter(run=OuterRef("run"), subject=OuterRef("key"), status=Proposal.Status.OPEN)
    return queues.unknown_queue(actor).annotate(proposed=Exists(proposals))


def titled_proposals(actor: Actor) -> QuerySet[Proposal]:
    """The second person's queue, with the title of each one's action."""
    actions = Action.objects.filter(run=OuterRef("run"), key=OuterRef("subject"))
    return queues.second_person_queue(actor).annotate(title=actions.values("title")[:1])


def newest_runs(actor: Actor) -> QuerySet[Run]:
    """A drill's runs would bury the real ones. Its own pages lead to them."""
    return runs_visible_to(actor).exclude(workflow__contains=MARK).order_by("-id")


def next_in(queue: QuerySet[Any], row: Run | Action | Proposal) -> int | None:
    """The id of the item that follows this one, going round to the oldest after the last."""
    field = "at" if isinstance(row, Proposal) else "since"
    time, others = getattr(row, field), queue.exclude(pk=row.pk).values_list("pk", flat=True)
    later = others.filter(Q(**{f"{field}__gt": time}) | Q(**{field: time}, pk__gt=row.pk))
    found: int | None = later.first() or others.first()
    return found


def pulse(run: Run, action: Action | None) -> str:
    """Changes when an open page should be drawn again. It reads no records, so it is cheap to poll."""
    proposals = select(f"SELECT id FROM recovery_proposal WHERE {_OPEN_PROPOSALS}", run.pk)
    asking = select("SELECT due_at FROM recovery_lookup WHERE action_id = {}", action.pk) if action else []
    stored = [run.moves, run.last_number, run.policy_revision, run.state, run.blockers, run.due_at]
    return digest(repr([stored, proposals, asking]))[:16]


def _records_of_its_lineage(run: Run) -> QuerySet[StoredRecord]:
    return StoredRecord.objects.filter(run__in=Run.objects.filter(workflow=run.workflow, root=run.root))


def newest_record(run: Run) -> int:
    """With a plain MAX(id), a planner may walk back through every newer run's records."""
    runs = "SELECT id FROM recovery_run WHERE workflow = {} AND root = {}"
    [(newest,)] = select(
        f"SELECT MAX(id + 0) FROM recovery_storedrecord WHERE run_id IN ({runs})", run.workflow, run.root
    )
    return newest or 0


def records_after(run: Run, id: int) -> list[Record]:
    """The last of those that its lineage has gained since, in the order of their arrival."""
    later = _records_of_its_lineage(run).filter(pk__gt=id).exclude(type="heartbeat").order_by("-id")
    return [each.record for each in later[:MOST_RECENT_RECORDS]][::-1]


def open_proposals(run: Run) -> list[Proposal]:
    return fetch(Proposal, _OPEN_PROPOSALS, run.pk)


def proposed_dispositions(run: Run, key: str) -> list[Proposal]:
    return [each for each in open_proposals(run) if (each.kind, each.subject) == (Proposal.Kind.DISPOSE, key)]


def listed_item(model: type[Item], pk: int) -> Item | None:
    """One that a list has just shown, so that the actor is known to see it."""
    row = next(iter(fetch(model, "id = {}", pk)), None)
    if isinstance(row, Action | Proposal):
        (row.run,) = fetch(Run, "id = {}", row.run_id)
    return row


def lookup_of(action: Action) -> Lookup | None:
    return next(iter(fetch(Lookup, "action_id = {}", action.pk)), None)


def action_ids(run: Run, keys: Iterable[str]) -> dict[str, int]:
    sql = "SELECT key, id FROM recovery_action WHERE run_id = {} AND key {}"
    return {key: pk for chunk in chunks(set(keys)) for key, pk in select(sql, run.pk, chunk)}


def claim_of(grant: str) -> Claim | None:
    return Claim.objects.filter(grant=grant).first()


def claims_visible_to(actor: Actor) -> QuerySet[Claim]:
    return Claim.objects.filter(run__in=runs_visible_to(actor)).select_related("run")


def runs_named(actor: Actor, names: Iterable[tuple[str, str]]) -> list[Run]:
    """By workflow and name."""
    wanted = Q(pk__in=[])
    for workflow, name in names:
        wanted |= Q(workflow=workflow, name=name)
    return list(runs_visible_to(actor).filter(wanted).order_by("workflow", "name"))


def policy_change_since(view: RunView, time: datetime) -> PolicyVersion | None:
    """The last change to the run's workflow's rules, if it came after that time."""
    revision = view.policy.revision(view.row.workflow)
    later = select("SELECT 1 FROM recovery_policyversion WHERE id = {} AND at > {}", revision, moment(time))
    return PolicyVersion.objects.get(pk=revision) if later else None


def policy_in_force() -> list[tuple[PolicyVersion, list[str]]]:
    """Each text that still defines something, newest first, with the tables that it defines."""
    newest = PolicyVersion.objects.order_by("id").last() or PolicyVersion()
    sources = {f"workflows.{name}": source for name, source in newest.workflows.items()}
    sources |= {f"destinations.{name}": source for name, source in newest.destinations.items()}
    versions = PolicyVersion.objects.filter(pk__in=set(sources.values())).order_by("-id")
    return [(each, sorted(name for name, source in sources.items() if source == each.pk)) for each in versions]


def users() -> QuerySet[User]:
    return User.objects.select_related("authenticator").prefetch_related("roles").order_by("-is_active", "username")
