"""An operator's decisions on an action."""

from datetime import datetime

import msgspec
from django.utils import timezone

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.domain.errors import BadInput
from recovery.domain.times import parse_time
from recovery.domain.values import Json
from recovery.models import Action
from recovery.selectors.queues import actions_visible_to, unknown_queue
from recovery.services import lookups, settling
from recovery.web.items import Done, Item, Post
from recovery.web.panes.action import pane
from recovery.web.words import label

ACTION = Item("action", "unknown", actions_visible_to, pane)


@ACTION.decision
def dispose(post: Post[Action]) -> Done:
    choice, subject = _choice(post), post.row.tool or post.row.key
    proposal = settling.dispose(
        **post.on_run, key=post.row.key, choice=choice, reason=post["reason"], confirmation=post["confirmation"]
    )
    said = f"“{label(choice.disposition)}” for {subject}"
    if proposal:
        return Done(f"Proposed {said}. It takes effect when a second person agrees.", finished=True)
    return Done(f"Recorded {said}.", finished=_left_the_queue(post))


def _choice(post: Post[Action]) -> Choice:
    """Fields that belong to another disposition are hidden on the page, so they are not read."""
    match post["disposition"]:
        case Disposition.HAPPENED:
            return Choice(Disposition.HAPPENED, post["receipt"].strip(), _result(post["result"]))
        case Disposition.UNDONE:
            return Choice(Disposition.UNDONE, reference=post["reference"], again=bool(post["again"]))
        case Disposition.DID_NOT_HAPPEN | Disposition.SKIP:
            return Choice(Disposition(post["disposition"]))
    raise BadInput("choose what happened")


def _result(typed: str) -> Json:
    text = typed.strip().replace("\r\n", "\n")
    try:
        return msgspec.json.decode(text) if text else None
    except (msgspec.DecodeError, RecursionError) as error:
        if text.startswith("{"):
            raise BadInput(f"the result begins like JSON, but cannot be read ({error})") from None
        return text


def _left_the_queue(post: Post[Action]) -> bool:
    return not unknown_queue(post.actor).filter(pk=post.row.pk).exists()


@ACTION.decision
def acknowledge(post: Post[Action]) -> Done:
    settling.acknowledge(**post.on_run, key=post.row.key, flag=post["flag"], reason=post["reason"])
    return Done(f"Acknowledged the flag on {post.row.tool or post.row.key}.", finished=_left_the_queue(post))


@ACTION.decision
def ask_again(post: Post[Action]) -> Done:
    lookups.ask_again(actor=post.actor, run=post.row.run, key=post.row.key)
    return Done()


@ACTION.decision
def set_window(post: Post[Action]) -> Done:
    settling.set_window(**post.on_run, key=post.row.key, since=_time(post["since"]), until=_time(post["until"]))
    return Done("The window is recorded, and the destination will be asked about it.")


def _time(typed: str) -> datetime:
    """A browser's date and time field gives no zone, so it is in the one that the page named."""
    if not typed:
        raise BadInput("give both ends of the window")
    as_utc = parse_time(typed.removesuffix("Z") + "Z")
    offset = timezone.get_current_timezone().utcoffset(as_utc.replace(tzinfo=None))
    return parse_time(as_utc.replace(tzinfo=timezone.get_fixed_timezone(offset or 0)).isoformat())
