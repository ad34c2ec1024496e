"""An approver's decisions: on a waiting action, and on someone else's risky decision."""

from recovery.models import Action, Proposal
from recovery.selectors.queues import actions_visible_to, proposals_visible_to
from recovery.services import approvals, probes, settling
from recovery.web.items import Done, Item, Post
from recovery.web.panes import approval, proposal

APPROVAL = Item("approval", "approvals", actions_visible_to, approval.pane)
PROPOSAL = Item("proposal", "proposals", proposals_visible_to, proposal.pane)


@APPROVAL.decision
def grant(post: Post[Action]) -> Done:
    approvals.grant_approval(
        **post.on_run,
        key=post.row.key,
        renew=bool(post["renew"]),
        reason=post["reason"],
        confirmation=post["confirmation"],
    )
    return Done(f"Approved {post.row.tool} for one attempt.", finished=True)


@APPROVAL.decision
def check_again(post: Post[Action]) -> Done:
    probes.check_again(actor=post.actor, run=post.row.run)
    return Done()


@APPROVAL.decision
def renew(post: Post[Action]) -> Done:
    approvals.renew_approval(**post.on_run, key=post.row.key, reason=post["reason"])
    return Done(f"Renewed the request for {post.row.tool}. It is not approved yet.", finished=True)


@APPROVAL.decision
def deny(post: Post[Action]) -> Done:
    approvals.deny_approval(**post.on_run, key=post.row.key, reason=post["reason"])
    return Done(f"Denied {post.row.tool}.", finished=True)


@APPROVAL.decision
def revoke(post: Post[Action]) -> Done:
    approvals.revoke_approval(**post.on_run, key=post.row.key, reason=post["reason"])
    return Done(f"Revoked the approval of {post.row.tool}.")


@PROPOSAL.decision
def second(post: Post[Proposal]) -> Done:
    settling.second(actor=post.actor, proposal=post.row, version=post.version, reason=post["reason"])
    return Done("Seconded. The decision is in force.", finished=True)


@PROPOSAL.decision
def decline(post: Post[Proposal]) -> Done:
    settling.decline(actor=post.actor, proposal=post.row, version=post.version, reason=post["reason"])
    return Done("Declined. The decision has no effect.", finished=True)
