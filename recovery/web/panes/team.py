"""The people around an item, and what they have done since a page was drawn."""

from recovery.domain.facts import is_news
from recovery.models import Action, Actor, PolicyVersion, Run
from recovery.selectors import pages, teamwork
from recovery.selectors.runs import RunView
from recovery.web.http import Context, number
from recovery.web.panes.timeline import Event

MOST_COMMENTS = 100
MOST_MOVES = 5


def company(actor: Actor, row: Run | Action) -> Context:
    comments = teamwork.newest_comments(row, MOST_COMMENTS + 1)
    return {
        "others": teamwork.others_present(actor, row),
        "comments": comments[:MOST_COMMENTS][::-1],
        "more_comments": len(comments) > MOST_COMMENTS,
    }


def team(actor: Actor, row: Run | Action) -> Context:
    takes_part = teamwork.works_on(actor, row.workflow)
    names = teamwork.colleagues_names(row.workflow) if takes_part else []
    return company(actor, row) | {"has_team": True, "takes_part": takes_part, "colleagues": names}


def moved_since(seen: str, view: RunView) -> Context:
    """`seen` is the newest record and the revision of policy that the page showed."""
    record, _, revision = seen.partition("-")
    if not seen:
        return {}
    news = [each for each in pages.records_after(view.row, number(record, 0)) if is_news(None, each)]
    now = view.policy.revision(view.row.workflow)
    return {
        "moves": [Event(each, each.epoch, late=False) for each in news[-MOST_MOVES:]],
        "more_moves": len(news) > MOST_MOVES,
        "policy_move": PolicyVersion.objects.filter(pk=now).first() if now > number(revision, now) else None,
    }
