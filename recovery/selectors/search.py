"""Finding runs and actions by their terms. Every step reads an index, and a bounded part of it."""

from dataclasses import dataclass

from recovery.domain.terms import parts, whole
from recovery.models import Action, Actor, Run, Term
from recovery.selectors.queues import actions_visible_to
from recovery.selectors.runs import runs_visible_to

MAX_HITS = 100
MAX_PARTS = 4


@dataclass(frozen=True)
class Found:
    term: str  # What matched: the whole text, or else an id or a number in it.
    runs: list[Run]
    actions: list[Action]
    more: bool  # Older runs match too.


def search(actor: Actor, text: str) -> Found:
    """Newest runs first."""
    terms = Term.objects.order_by("-run", "-action").values_list("run", "action")
    if not actor.sees_arguments:
        terms = terms.filter(private=False)
    if (workflows := actor.workflows()) is not None:
        terms = terms.filter(run__workflow__in=workflows)
    for term in filter(None, dict.fromkeys([whole(text), *parts(text)[:MAX_PARTS]])):
        if found := list(terms.filter(text=term)[: MAX_HITS + 1]):
            hits = found[:MAX_HITS]
            runs = runs_visible_to(actor).filter(pk__in=[run for run, action in hits if not action])
            actions = actions_visible_to(actor).filter(pk__in=[action for _, action in hits if action])
            return Found(term, list(runs.order_by("-id")), list(actions.order_by("-run", "id")), len(found) > MAX_HITS)
    return Found("", [], [], more=False)
