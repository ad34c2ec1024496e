"""Badges and times, as HTML. A page has hundreds, so each is cheap to make."""

from datetime import datetime, tzinfo
from functools import lru_cache
from html import escape

from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from recovery.domain.times import format_time
from recovery.web import words

_kept = lru_cache(maxsize=1024)


def tone(name: str) -> str:
    return words.TONES.get(name, "plain")


@_kept
def badge(name: str, text: str = "") -> SafeString:
    return format_html('<span class="badge {}">{}</span>', tone(name), text or words.label(name))


@_kept
def flag_badges(flags: str, proposed: bool) -> SafeString:
    return SafeString(" ".join([*map(badge, flags.split()), *([badge("pending", "Proposed")] if proposed else [])]))


@_kept
def run_badges(state: str, stuck: bool, blockers: str) -> SafeString:
    if not stuck or state == "unrecoverable":
        return badge(state)
    if not blockers:
        return badge("ready")
    checks = ", ".join(words.label(name).lower() for name in blockers.split())
    return format_html('{} <span class="line">{}</span>', badge("blocked"), checks)


def time_tag(time: datetime, style: str, text: str, zone: tzinfo | None = None) -> SafeString:
    """times.js keeps its text up to date, in that style."""
    about = f'datetime="{format_time(time)}" title="{escape(words.local_time(time, zone))}" data-style="{style}"'
    return SafeString(f"<time {about}>{escape(text)}</time>")


def age(time: datetime, now: datetime | None = None, zone: tzinfo | None = None) -> SafeString:
    return time_tag(time, "age", words.duration((now or timezone.now()) - time), zone)
