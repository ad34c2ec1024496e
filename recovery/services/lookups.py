"""Asking destinations. The network call is made outside any transaction, during a turn."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

import msgspec
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from recovery import destinations, models
from recovery.domain.asking import Inquiry, lookup_body, next_time
from recovery.domain.errors import Refused
from recovery.domain.lookups import Evidence, Finding, Question
from recovery.domain.policy import Destination, Policy
from recovery.domain.records import Own
from recovery.domain.times import earliest
from recovery.domain.trial_policy import MARK, is_trial
from recovery.models import Actor, Lookup, Role
from recovery.models.statements import select
from recovery.readers.redaction import mask_value
from recovery.selectors.destinations import lookups_of
from recovery.selectors.lineages import Lineages
from recovery.selectors.policy import current_policy, policy_for
from recovery.services import audit, counters
from recovery.services.errands import inquiry_of
from recovery.services.locks import lock_names, retry_on_deadlock
from recovery.services.setbacks import set_aside_on_failure
from recovery.services.store import Store
from recovery.services.turns import Turn
from recovery.services.waking import wake

LOOKUP = Actor.system("the look-up")


@dataclass(frozen=True)
class _Ask:
    lookup: Lookup
    inquiry: Inquiry
    question: Question
    destination: Destination  # A drill's trial may have its own settle time.
    revision: int


_Answers = list[tuple[_Ask, Evidence]]  # To the parts of one look-up.


def ask_again(*, actor: Actor, run: models.Run, key: str) -> None:
    with audit.refusals_logged("lookup.requested", actor, {"action": key}, run=run):
        actor.require(Role.OPERATOR, run.workflow)
        lookup = Lookup.objects.filter(action__run=run, action__key=key).first()
        if not lookup:
            raise Refused("not_applicable", "There is nothing to ask, or policy does not say how to look this tool up.")
        Lookup.objects.filter(pk=lookup.pk).update(due_at=timezone.now(), tries=0, failing=False)
        audit.record("lookup.requested", actor, {"action": key}, run=run)
        wake("drain", lookup.destination)


def look_up(turn: Turn, action_ids: list[int]) -> None:
    """Ask about actions of one tool, which this turn has taken."""
    if not (asks := _asks(turn, action_ids)):
        return
    policy = policy_for(asks[0].lookup.action.workflow, current_policy()).rules
    questions = [(ask.question, _holders(ask.inquiry, turn.destination.name, policy)) for ask in asks]
    answers = destinations.look_up_many(asks[0].destination, asks[0].inquiry.action.tool, questions, pace=turn.pace)
    for each in answers:
        counters.count_lookup(each.answer.value)
    faulted = [(ask, each) for ask, each in zip(asks, answers, strict=True) if _is_fault(each)]
    if faulted:
        _keep_fault(turn, *faulted[0])
        # One fault is one problem: the others go back as if they had never been asked.
        Lookup.objects.filter(pk__in=[ask.lookup.pk for ask, _ in faulted], lease=turn.lease).update(lease="")
    elif not all(each.error for each in answers):
        turn.succeeded()
    answered = ((ask, each) for ask, each in zip(asks, answers, strict=True) if not _is_fault(each))
    for lookup, parts in groupby(answered, lambda pair: pair[0].lookup):
        turn.renew()
        with set_aside_on_failure(lookup.action.workflow, lookup.action.run.name):
            _keep(turn, list(parts))


def _is_fault(evidence: Evidence) -> bool:
    return bool(evidence.fault or evidence.retry_after)


def _asks(turn: Turn, action_ids: list[int]) -> list[_Ask]:
    """Leaves out any whose run is behind; deriving that again drops or renews its look-up."""
    policy, asks = current_policy(), []
    for lookup in lookups_of(action_ids):
        row = lookup.action
        lineages, inquiry = Lineages(row.workflow, policy=policy), None
        with set_aside_on_failure(row.workflow, row.run.name):
            inquiry = _inquiry(lineages, row)
        destination = lineages.policy.rules.destination_of(row.workflow, row.tool)
        if inquiry and destination and policy.rules.destinations.get(destination.name) == turn.destination:
            revision = lineages.policy.revision(row.workflow)
            asks += [_Ask(lookup, p, p.question(destination.settle), destination, revision) for p in inquiry.parts]
        turn.renew()
    return asks


def _keep_fault(turn: Turn, ask: _Ask, evidence: Evidence) -> None:
    """The action's record gets the first fault of a series, and the destination's health all of them."""
    turn.failed(evidence.fault, evidence.summary, evidence.retry_after)
    if turn.held_back_by:
        return
    if ask.lookup.failing:
        _reschedule(turn, [(ask, evidence)])
    else:
        _keep(turn, [(ask, evidence)])


def _inquiry(lineages: Lineages, row: models.Action) -> Inquiry | None:
    lineages.include([row.run.name])
    lineages.keys.add(row.key)
    action = lineages.assess()[row.run.name].actions.get(row.key)
    return inquiry_of(action, lineages.policy) if action else None


def _holders(inquiry: Inquiry, destination: str, policy: Policy) -> Callable[[str], bool]:
    def is_held(id: str) -> bool:
        # Nearly always nobody holds it, which is much quicker to ask than who does.
        anyone = "SELECT 1 FROM recovery_heldreceipt WHERE receipt = {} LIMIT 1"
        return bool(select(anyone, id)) and _of_others(inquiry, destination, policy).filter(receipt=id).exists()

    return lambda id: inquiry.holds_elsewhere(id) or (id.isprintable() and is_held(id))


def _of_others(inquiry: Inquiry, destination: str, policy: Policy) -> QuerySet[models.HeldReceipt]:
    action = inquiry.action
    itself = Q(action__workflow=action.run.facts.workflow, action__key=action.key)
    if not action.shared:
        itself &= Q(action__run__root=action.run.root)
    others = models.HeldReceipt.objects.filter(destination=destination).exclude(itself)
    if is_trial(own := action.run.facts.workflow):
        # The test destination is reset between trials, and may give the same ids again.
        others = others.filter(action__workflow=own)
    else:
        others = others.exclude(action__workflow__contains=MARK)
    for workflow, rules in policy.workflows.items():
        if apart := [name for name, tool in rules.tools.items() if destinations.have_separate_ids(action.tool, tool)]:
            others = others.exclude(action__workflow=workflow, action__tool__in=apart)
    return others


@retry_on_deadlock
@transaction.atomic
def _keep(turn: Turn, answers: _Answers) -> None:
    stood = [_record(ask, evidence) for ask, evidence in answers]
    _reschedule(turn, answers, void=not all(stood))


def _record(ask: _Ask, evidence: Evidence) -> bool:
    """Every answer is kept. It settles nothing, and this gives False, if what it was about has changed meanwhile."""
    row, asked, question, revision = ask.lookup.action, ask.inquiry, ask.question, ask.revision
    destination, found = asked.action.tool.destination or "", evidence.answer == Finding.FOUND
    # Two actions must not both be given the one effect that was found.
    lock_names(destination, [str(evidence.receipt)] if found else [])
    store = Store(row.workflow)
    whole = _inquiry(store, row)
    current = next((part for part in whole.parts if part.basis == asked.basis), None) if whole else None
    void = not current or revision != store.policy.revision(row.workflow)
    void = void or (found and _holders(asked, destination, store.policy.rules)(str(evidence.receipt)))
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
    return not void


def _reschedule(turn: Turn, answers: _Answers, *, void: bool = False) -> None:
    lookup = answers[0][0].lookup
    if not select("SELECT 1 FROM recovery_lookup WHERE action_id = {}", lookup.pk):
        return  # It is settled, as most are.
    times = (next_time(ask.inquiry.purpose, ask.question, each, lookup.tries, random.random()) for ask, each in answers)
    due_at, failing = timezone.now() if void else earliest(*times), any(_is_fault(each) for _, each in answers)
    mine = Lookup.objects.filter(pk=lookup.pk, lease=turn.lease)
    mine.update(due_at=due_at, tries=lookup.tries + 1, failing=failing, lease="")
