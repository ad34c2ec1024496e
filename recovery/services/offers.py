"""The grants that wait for a worker. Workers poll for them, so a run is assessed only when it has changed."""

from functools import lru_cache

from django.db.models import QuerySet
from django.utils import timezone

from recovery.domain.claims import Offer, offer_of, offered_grant
from recovery.models import Run
from recovery.selectors.lineages import Lineages
from recovery.selectors.policy import CurrentPolicy
from recovery.services import setbacks

MAX_OFFERS = 20


def offers_among(waiting: QuerySet[Run], policy: CurrentPolicy) -> list[Offer]:
    """Oldest first."""
    oldest = waiting.order_by("since", "id")
    found = setbacks.first_of(oldest, MAX_OFFERS, "due_at", "policy_revision", "grant", "moves", "last_number")
    offers = []
    for workflow, name, due_at, revision, *standing in found:
        with setbacks.set_aside_on_failure(workflow, name):
            behind = (due_at and due_at <= timezone.now()) or revision != policy.revision(workflow)
            offers.append(
                _offer(workflow, name) if behind else _kept_offer(workflow, name, revision, due_at, *standing)
            )
    return [offer for offer in offers if offer]


@lru_cache(maxsize=512)
def _kept_offer(workflow: str, name: str, *_standing: object) -> Offer | None:
    """It holds until the run is due, or it or policy moves. The claim runs the whole test again anyway."""
    return _offer(workflow, name)


def _offer(workflow: str, name: str) -> Offer | None:
    lineages = Lineages(workflow)
    lineages.include([name])
    assessment = lineages.assess()[name]
    grant = offered_grant(assessment)
    return offer_of(assessment, grant) if grant else None
