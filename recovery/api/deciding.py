"""People's decisions. Each endpoint hands its body to the service that the pages call."""

from collections.abc import Callable
from inspect import getdoc
from typing import Annotated, Any

from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path
from drf_spectacular.utils import extend_schema
from msgspec import Meta, Struct
from rest_framework.request import Request
from rest_framework.response import Response

from recovery.api import bodies, orders
from recovery.api.base import RunEndpoint
from recovery.api.details import RunDetail, run_detail
from recovery.api.rows import ProposalRow, RunName
from recovery.models import Proposal, Run
from recovery.selectors.queues import proposals_visible_to
from recovery.selectors.runs import view_of
from recovery.services import approvals, handoff, lookups, runs, settling


class Decided(Struct):
    run: Annotated[RunDetail, Meta(description="As it stands after the decision.")]
    proposal: Annotated[ProposalRow | None, Meta(description="If set, nothing has taken effect until it is seconded.")]
    successor: RunName | None


def _route(address: str, tag: str, id: str, service: Callable[..., object], order: Any) -> URLPattern:
    class Decide(RunEndpoint):
        @extend_schema(
            operation_id=id,
            summary=id.replace("_", " ").capitalize(),
            description=getdoc(service),
            tags=[tag],
            request=order,
            responses=Decided,
        )
        def post(self, request: Request, id: int) -> Response:
            actor = self.actor
            subject: dict[str, Any]
            if address.startswith("proposals/"):
                proposal = get_object_or_404(proposals_visible_to(actor), pk=id)
                run, subject = proposal.run, {"proposal": proposal}
            else:
                run = self.run(id)
                subject = {"run": run}
            made = service(actor=actor, **subject, **bodies.read_json(request, order).arguments())
            waiting = ProposalRow.of(made, actor) if isinstance(made, Proposal) else None
            successor = RunName.of(made) if isinstance(made, Run) else None
            return Response(Decided(run_detail(view_of(run), actor), waiting, successor))

    return path(address, Decide.as_view())


_RUN, _PROPOSAL = "runs/<int:id>", "proposals/<int:id>"

routes = [
    _route(f"{_RUN}/stop", "Runs", "stop_run", runs.stop, orders.WithReason),
    _route(f"{_RUN}/resume", "Runs", "resume_run", runs.resume, orders.ResumeOrder),
    _route(f"{_RUN}/refresh", "Runs", "refresh_run", runs.refresh, orders.WithRemark),
    _route(f"{_RUN}/new-run", "Runs", "start_new_run", runs.new_run, orders.NewRunOrder),
    _route(f"{_RUN}/abandon", "Runs", "abandon_run", runs.abandon, orders.WithReason),
    _route(f"{_RUN}/attest", "Runs", "attest_checks", settling.attest, orders.AttestOrder),
    _route(f"{_RUN}/repair", "Runs", "repair_history", settling.repair_history, orders.RepairOrder),
    _route(f"{_RUN}/claim", "Runs", "claim_by_hand", handoff.claim_by_hand, orders.ClaimOrder),
    _route(f"{_RUN}/dispose", "Actions", "dispose_of_action", settling.dispose, orders.DisposeOrder),
    _route(f"{_RUN}/ask-again", "Actions", "ask_again", lookups.ask_again, orders.Question),
    _route(f"{_RUN}/window", "Actions", "set_window", settling.set_window, orders.WindowOrder),
    _route(f"{_RUN}/acknowledge", "Actions", "acknowledge_flag", settling.acknowledge, orders.AcknowledgeOrder),
    _route(f"{_RUN}/approval/grant", "Approvals", "grant_approval", approvals.grant_approval, orders.GrantOrder),
    _route(f"{_RUN}/approval/renew", "Approvals", "renew_approval", approvals.renew_approval, orders.ActionWithRemark),
    _route(f"{_RUN}/approval/deny", "Approvals", "deny_approval", approvals.deny_approval, orders.ActionWithReason),
    _route(
        f"{_RUN}/approval/revoke", "Approvals", "revoke_approval", approvals.revoke_approval, orders.ActionWithReason
    ),
    _route(f"{_PROPOSAL}/second", "Proposals", "second_proposal", settling.second, orders.WithRemark),
    _route(f"{_PROPOSAL}/decline", "Proposals", "decline_proposal", settling.decline, orders.WithReason),
]
