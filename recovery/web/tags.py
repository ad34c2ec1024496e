"""Template tags and filters. The settings make them built in."""

import json
import re
from datetime import datetime, timedelta

import msgspec
from django import template
from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from recovery.domain.quotes import reason_shown
from recovery.domain.times import format_time, parse_time
from recovery.domain.values import Json, as_text
from recovery.models import Role, Run, User
from recovery.selectors.destinations import count_paused
from recovery.selectors.queues import MOST_COUNTED, queue_counts
from recovery.services.deciding import CONFIRMATION
from recovery.services.sweep_marks import watch
from recovery.web import marks, rows, words
from recovery.web.addresses import address
from recovery.web.http import Context
from recovery.web.marks import time_tag
from recovery.web.queues import QUEUES

MOMENT = timedelta(seconds=5)

register = template.Library()
register.filter("label", words.label)
register.filter("text", as_text)
register.filter("as_time", parse_time)
register.filter("local", words.local_time)
register.filter("duration", words.duration)
register.filter("tone", marks.tone)
register.filter("badge", marks.badge)
register.filter("age", marks.age)


@register.filter
def pretty(value: Json) -> str:
    """Exact: text keeps its quotes, so that "50" and 50 differ, and what is invisible or reorders text is spelt out."""
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    return re.sub(r"[^\n -~]", lambda found: found[0] if found[0].isprintable() else json.dumps(found[0])[1:-1], text)


@register.filter
def sentence(text: object) -> SafeString:
    """A reason from the rules, which put names between backticks."""
    return SafeString(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(words.in_local_time(words.sentence(text)))))


@register.filter
def shown_to(reason: object, user: User) -> str:
    return str(reason_shown(str(reason), user.sees_arguments))


@register.filter
def pairs(value: Json) -> list[tuple[str, Json]]:
    """An object's fields. In a template, `value.items` would find a field of that name first."""
    return list(value.items()) if isinstance(value, dict) else []


@register.filter
def run_badges(run: Run) -> SafeString:
    return marks.run_badges(run.state, run.stuck, run.blockers)


@register.filter
def capped(count: int) -> str:
    """For a count that stopped just past the cap."""
    return f"{MOST_COUNTED}+" if count > MOST_COUNTED else str(count)


@register.filter
def exact(time: datetime) -> SafeString:
    return format_html('<time class="muted" datetime="{}">{}</time>', format_time(time), words.local_time(time))


@register.filter
def ago(time: datetime) -> SafeString:
    now = timezone.now()
    span = words.duration(now - time)
    return time_tag(time, "ago", f"in {span}" if time > now else f"{span} ago" if now - time >= MOMENT else "just now")


@register.filter
def countdown(time: datetime) -> SafeString:
    return time_tag(time, "countdown", f"in {words.duration(time - timezone.now())}")


@register.simple_tag
def server_time() -> str:
    return format_time(timezone.now())


@register.simple_tag(takes_context=True)
def link(context: template.Context, name: str, pk: int) -> str:
    """An address that keeps the list which is open."""
    return str(context["place"].url(name, pk))


@register.simple_tag(takes_context=True)
def list_rows(context: template.Context) -> SafeString:
    page, actor, place = context["page"], context["user"].actor, context["place"]
    return rows.draw(page, actor, place, open=context.get("open") or "", ticks=bool(context["operations"]))


@register.simple_tag(takes_context=True)
def sent(context: template.Context, form: str, name: str) -> list[str]:
    """What a form that was refused held under this name."""
    typed = context.get("typed")
    return typed.getlist(name) if typed and typed.get("form") == form else []


@register.inclusion_tag("parts/field.html", takes_context=True)
def field(context: template.Context, form: str, name: str, label: str, **options: object) -> Context:
    """`options` are `hint`, `rows`, `type`, `required` and `code`."""
    return {"id": f"{form}-{name}", "name": name, "label": label, "value": "".join(sent(context, form, name))} | options


@register.inclusion_tag("parts/field.html", takes_context=True)
def confirmation(context: template.Context, form: str) -> Context:
    hint = "No second person checks this, and the log will say so."
    return field(context, form, "confirmation", f"Type “{CONFIRMATION}” to confirm", hint=hint)


@register.inclusion_tag("parts/signed.html", takes_context=True)
def signed(context: template.Context, form: str) -> Context:
    """The hidden fields of a decision: which form it is, and the version that the page showed."""
    shown = {"version": context["view"].version, "seen": context.get("seen", "")}
    return {"form": form, **shown, "csrf_token": context["csrf_token"]}


@register.inclusion_tag("parts/sections.html", takes_context=True)
def sections(context: template.Context) -> Context:
    actor = context["user"].actor
    counts = context.get("counts") or queue_counts(actor, capped=True)
    return {
        "section": context.get("section"),
        "sweeps": watch,
        "queues": [(queue, address("queue", name), counts.get(name)) for name, queue in QUEUES.items()],
        "paused": actor.has(Role.ADMIN) and count_paused(),
        "roles": [role for role in Role if actor.has_anywhere(role)],
    }
