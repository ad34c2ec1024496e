"""Small files that are made at once: a recovery log, a signed head, a decision file."""

from dataclasses import dataclass

import msgspec
from django.utils.text import slugify

from recovery.domain.decision_file import journal_decision
from recovery.domain.errors import Refused
from recovery.domain.exporting import Order
from recovery.domain.grants import GrantStatus
from recovery.domain.values import Json
from recovery.models import Actor, Claim, Role, Run
from recovery.selectors.logs import recovery_log
from recovery.selectors.runs import view_of
from recovery.services import audit
from recovery.services.bundles import EXPORTED
from recovery.services.deciding import refuse_if
from recovery.services.exporting.making import require_auditor
from recovery.services.sealing import seal_all
from recovery.services.signing import give_out


@dataclass(frozen=True)
class Download:
    name: str
    content_type: str
    content: bytes


def export_recovery_log(*, actor: Actor, run: Run) -> Download:
    with audit.refusals_logged(EXPORTED, actor, {}, run=run):
        actor.require(Role.AUDITOR, run.workflow)
        audit.record(EXPORTED, actor, {"with_arguments": actor.sees_arguments}, run=run)
    log = recovery_log(run, with_arguments=actor.sees_arguments)
    return Download(f"recovery-log-{_slug(run)}.json", "application/json", _pretty(log))


def head_to_keep(*, actor: Actor) -> Download:
    """The console remembers that it gave this head out, so that every later bundle proves that it extends it."""
    require_auditor(actor, Order())
    audit.record(EXPORTED, actor, {"format": "head"})
    head = seal_all().head
    give_out(head)
    return Download(f"head-{head.size}.txt", "text/plain; charset=utf-8", head.note.encode())


def decision_file(*, actor: Actor, claim: Claim) -> Download:
    """A script for a framework's run; for a journal's, the briefing and the record that opens the next epoch."""
    run = claim.run
    # The claim that made the file is in the log. A download is a GET, and so changes nothing.
    refuse_if(actor.why_not_decide(Role.OPERATOR, run.workflow))
    grant = view_of(run).assessment.run.grant
    if not (grant and grant.id == claim.grant and grant.status == GrantStatus.HANDED_OFF):
        raise Refused("no_grant", "This decision file is void: it was taken back, or the run has moved on.")
    if claim.script:
        return Download(f"decision_{_slug(run).replace('-', '_')}.py", "text/x-python", claim.script.encode())
    content = _pretty(journal_decision(claim.briefing, claim.grant))
    return Download(f"decision-{_slug(run)}.json", "application/json", content)


def _slug(run: Run) -> str:
    return slugify(run.name)[:60] or f"run-{run.pk}"


def _pretty(value: Json) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"
