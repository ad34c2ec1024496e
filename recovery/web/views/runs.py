"""Decisions on a run, and its downloads."""

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from recovery.domain.decisions import why_not_hand_off
from recovery.domain.errors import Refused
from recovery.models import Run
from recovery.selectors.pages import claims_visible_to
from recovery.selectors.runs import runs_visible_to, view_of
from recovery.services import downloads, handoff, probes, runs, settling
from recovery.web.http import actor_of, attachment
from recovery.web.items import Done, Item, Post
from recovery.web.panes.run import pane

RUN = Item("run", "runs", runs_visible_to, pane)


@RUN.decision
def attest(post: Post[Run]) -> Done:
    settling.attest(**post.on_run, checks=post.data.getlist("checks"), reason=post["reason"])
    return Done("Attested.")


@RUN.decision
def check_again(post: Post[Run]) -> Done:
    probes.check_again(actor=post.actor, run=post.row)
    return Done()


@RUN.decision
def repair(post: Post[Run]) -> Done:
    proposal = settling.repair_history(
        **post.on_run,
        damage=post["damage"],
        keep=post["keep"],
        reason=post["reason"],
        confirmation=post["confirmation"],
    )
    return Done("Proposed the repair. It takes effect when a second person agrees." if proposal else "Repaired.")


@RUN.decision
def stop(post: Post[Run]) -> Done:
    runs.stop(**post.on_run, reason=post["reason"])
    return Done(f"Stopped {post.row.name}. Its worker is fenced.")


@RUN.decision
def resume(post: Post[Run]) -> Done:
    runs.resume(**post.on_run, objective_applies=bool(post["objective_applies"]), reason=post["reason"])
    return _granted(post.row, "resume")


@RUN.decision
def refresh(post: Post[Run]) -> Done:
    runs.refresh(**post.on_run, reason=post["reason"])
    return _granted(post.row, "refresh")


def _granted(run: Run, to: str) -> Done:
    """The run stays open if its grant is a person's to claim."""
    refusal = why_not_hand_off(view_of(run).assessment)
    return Done(f"Issued a grant to {to} {run.name}.", finished=refusal is not None and refusal.code != "probing")


@RUN.decision
def new_run(post: Post[Run]) -> Done:
    successor = runs.new_run(**post.on_run, reason=post["reason"], name=post["name"])
    return Done(f"Closed {post.row.name}. {successor.name} replaces it.", run=successor)


@RUN.decision
def abandon(post: Post[Run]) -> Done:
    runs.abandon(**post.on_run, reason=post["reason"])
    return Done(f"Abandoned {post.row.name}.", finished=True)


@RUN.decision
def claim(post: Post[Run]) -> Done:
    supplied = {name.removeprefix("value-"): post[name] for name in post.data if name.startswith("value-")}
    handoff.claim_by_hand(
        **post.on_run, supplied=supplied, attested=post.data.getlist("attested"), reason=post["reason"]
    )
    return Done("Claimed. The decision file is ready.")


@RUN.decision
def export(post: Post[Run]) -> HttpResponse:
    return attachment(downloads.export_recovery_log(actor=post.actor, run=post.row))


@require_safe
@never_cache
def decision_file(request: HttpRequest, pk: int) -> HttpResponse:
    actor = actor_of(request)
    try:
        return attachment(
            downloads.decision_file(actor=actor, claim=get_object_or_404(claims_visible_to(actor), pk=pk))
        )
    except Refused as refusal:
        raise PermissionDenied(refusal.reason) from None
