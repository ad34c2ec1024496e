"""Asking destinations. The network call is made outside any transaction, under a lease."""

import random
import secrets
from collections.abc import Callable
from datetime import timedelta

import msgspec
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from recovery import destinations, models
from recovery.domain.asking import Inquiry, lookup_body, next_time
from recovery.domain.errors import Refused
from recovery.domain.lookups import Evidence, Finding, Question
from recovery.domain.records import Own
from recovery.models import Actor, Lookup, Role
from recovery.readers.redaction import mask_value
from recovery.selectors.lineages import Lineages
from recovery.services import audit
from recovery.services.locks import lock_names, retry_on_deadlock
from recovery.services.store import Store
from recovery.services.tables import inquiry_of
from recovery.services.waking import wake

LEASE = timedelta(minutes=5)
MESSAGE_LIFE = timedelta(seconds=30)
WAKES_PER_SWEEP = 200
LOOKUP = Actor.system("the look-up")


def ask_again(*, actor: Actor, run: models.Run, key: str) -> None:
    with audit.refusals_logged("lookup.requested", actor, {"action": key}, run=run):
        actor.require(Role.OPERATOR, run.workflow)
        lookup = Lookup.objects.filter(action__run=run, action__key=key).first()
        if not lookup:
            raise Refused("not_applicable", "There is nothing to ask, or policy does not say how to look this tool up.")
        Lookup.objects.filter(pk=lookup.pk).update(due_at=timezone.now(), tries=0)
        audit.record("lookup.requested", actor, {"action": key}, run=run)
        wake("look_up", lookup.pk)


def _due() -> QuerySet[Lookup]:
    now = timezone.now()
    return Lookup.objects.filter(Q(leased_until=None) | Q(leased_until__lte=now), due_at__lte=now)


def wake_due_lookups() -> list[int]:
    now = timezone.now()
    unwoken = _due().filter(Q(woken_until=None) | Q(woken_until__lte=now)).order_by("due_at")
    due = list(unwoken.values_list("pk", flat=True)[:WAKES_PER_SWEEP])
    Lookup.objects.filter(pk__in=due).update(woken_until=now + MESSAGE_LIFE)
    for pk in due:
        wake("look_up", pk)
    return due


def look_up(action_id: int) -> None:
    """Ask about an action, if that is due and nobody else is asking."""
    lease = secrets.token_hex(16)
    if not _due().filter(pk=action_id).update(lease=lease, leased_until=timezone.now() + LEASE, woken_until=None):
        return
    row = models.Action.objects.select_related("run").get(pk=action_id)
    lineages = Lineages(row.workflow)
    inquiry = _inquiry(lineages, row)
    destination = lineages.policy.rules.destination_of(row.workflow, row.tool)
    if not inquiry or not destination:
        return  # Its run is behind; deriving that again drops or renews this look-up.
    question = inquiry.question(destination.settle)
    evidence = destinations.look_up(destination, inquiry.action.tool, question, _holders(inquiry, destination.name))
    _keep(row, lease, inquiry, question, evidence, lineages.policy.revision(row.workflow))


def _inquiry(lineages: Lineages, row: models.Action) -> Inquiry | None:
    lineages.include([row.run.name])
    lineages.keys.add(row.key)
    action = lineages.assess()[row.run.name].actions.get(row.key)
    return inquiry_of(action, lineages.policy) if action else None


def _holders(inquiry: Inquiry, destination: str) -> Callable[[str], bool]:
    action = inquiry.action
    itself = Q(action__workflow=action.run.facts.workflow, action__key=action.key)
    if not action.shared:
        itself &= Q(action__run__root=action.run.root)
    others = models.HeldReceipt.objects.filter(destination=destination).exclude(itself)
    return lambda id: inquiry.holds_elsewhere(id) or (id.isprintable() and others.filter(receipt=id).exists())


@retry_on_deadlock
@transaction.atomic
def _keep(
    row: models.Action, lease: str, asked: Inquiry, question: Question, evidence: Evidence, revision: int
) -> None:
    """Every answer is kept. It settles nothing if what it was about has changed meanwhile."""
    destination, found = asked.action.tool.destination or "", evidence.answer == Finding.FOUND
    # Two actions must not both be given the one effect that was found.
    lock_names(destination, [str(evidence.receipt)] if found else [])
    store = Store(row.workflow)
    current = _inquiry(store, row)
    void = not current or current.basis != asked.basis or revision != store.policy.revision(row.workflow)
    void = void or (found and _holders(asked, destination)(str(evidence.receipt)))
    body = lookup_body(current if current and not void else asked, question, evidence, void=void)
    body |= {name: mask_value(body[name], store.rules) for name in ("summary", "result", "differences")}
    record = store.own(row.run.name, Own.LOOKED_UP, {**body, "destination": destination})
    if body["result"] != evidence.result:
        record = msgspec.structs.replace(record, masked=("result",))
    store.take([record])
    store.save()
    if body["settles"]:
        detail = {"action": row.key, "tool": row.tool, "answer": evidence.answer.value, "records": [record.digest]}
        audit.record("action.looked_up", LOOKUP, {**detail, "destination": destination}, run=row.run)
    if lookup := Lookup.objects.filter(pk=row.pk, lease=lease).first():
        lookup.due_at = (
            store.now if void else next_time(asked.purpose, question, evidence, lookup.tries, random.random())
        )
        lookup.tries, lookup.lease, lookup.leased_until = lookup.tries + 1, "", None
        lookup.save()
