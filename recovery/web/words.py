"""The pages' words for the rules' names, and the tone in which each is drawn."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

from django.utils import timezone

LABELS = {
    "happened": "It happened",
    "did_not_happen": "It did not happen",
    "skip": "Skip it",
    "undone": "It happened and was undone",
    "compensated": "Undone",
    "after_fence": "Sent after the fence",
    "has_receipt": "Has a receipt",
    "open": "No answer",
    "pass": "Passed",
    "fail": "Failed",
    "expires_at": "Expires",
    "stamped": "Searched by stamp",
    "quiet": "Too late to land",
    "authoritative": "Authoritative read",
    "control": "Control read",
    "kept": "Still kept",
    "user.signed_in": "Sign-in",
    "user.signed_out": "Sign-out",
    "on_a_persons_word": "On a person’s word",
    "self_approved": "Self-approved",
}

_TONES = {
    "good": "healthy unchanged completed ready pass found granted has_receipt checked seconded stored delivered done",
    "warn": "failing unreadable outcome_unknown unknown expired open interrupted assumed mismatched untrusted late "
    "not_shown",
    "bad": "paused changed blocked fail failed conflict denied rejected refused unrecoverable not_met error duplicate "
    "possible_duplicate contradiction unapproved after_fence owed",
    "busy": "running resuming in_flight pending awaiting_approval waiting deferred absent handed_off proposed",
    "void": "revoked withdrawn declined",
}
TONES = {name: tone for tone, names in _TONES.items() for name in names.split()} | {"given up": "bad"}
TONES |= {"on_a_persons_word": "warn", "self_approved": "warn", "accepted_risk": "bad"}

EVENTS = {
    "run.started": "Run started",
    "run.resumed": "Run resumed",
    "run.stopped": "Worker stopped",
    "run.fenced": "Worker fenced",
    "run.restored": "Put in doubt by a restore",
    "run.replaced": "New run started",
    "snapshot": "Framework's files read",
    "action.dispatched": "Action sent",
    "action.uncertain": "No clear answer",
    "action.looked_up": "Destination answered",
    "action.disposed": "Disposition",
    "action.window": "Window given",
    "lookup.requested": "Asked again",
    "probes.requested": "Checked again",
    "probe.failed": "Fact could not be read",
    "import.torn": "File ended in a torn line",
    "import.whole": "Whole file imported",
}

BLOCKERS = {
    "lifecycle": "the run cannot go on, so start a new one or abandon it",
    "worker": "the worker may not be gone",
    "checkpoint": "the checkpoint is missing, expired or incomplete",
    "version": "policy does not list the version",
    "history": "records are missing or in conflict",
    "effects": "an action is in doubt, or may be hidden",
    "approvals": "an action waits for an approver",
    "authority": "the permissions do not fit today’s policy",
    "evidence": "an input has changed, or cannot be read",
    "workspace": "a file is missing or has changed",
    "limits": "a limit is used up, or a guardrail tripped",
    "objective": "the objective is withdrawn or not on record",
    "next_action": "the next step is unknown or not allowed",
}

_UTC_TIME = re.compile(r"\b(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC\b")
_UNITS = ((172_800, 86_400, "d"), (7200, 3600, "h"), (60, 60, "min"), (0, 1, "s"))


def label(name: object) -> str:
    return _label(str(name))


@lru_cache(maxsize=1024)
def _label(text: str) -> str:
    return LABELS.get(text) or EVENTS.get(text) or sentence(text.replace("_", " ").replace(".", " "))


def sentence(text: object) -> str:
    """With a capital, unless it begins with a name that a capital would change."""
    words = str(text)
    return words[:1].upper() + words[1:] if words.partition(" ")[0].rstrip(",:").isalpha() else words


def local_time(time: datetime, zone: tzinfo | None = None) -> str:
    with suppress(OverflowError):
        time = timezone.localtime(time, zone)
    return f"{time:%Y-%m-%d %H:%M:%S %Z}"


def in_local_time(text: str) -> str:
    """The rules' sentences give their times in UTC."""

    def convert(found: re.Match[str]) -> str:
        try:
            return local_time(datetime.fromisoformat(f"{found[1]}Z"))
        except ValueError:
            return found[0]

    return _UTC_TIME.sub(convert, text)


def duration(span: timedelta) -> str:
    seconds = int(abs(span.total_seconds()))
    return next(f"{seconds // size} {unit}" for least, size, unit in _UNITS if seconds >= least)


def exact_duration(seconds: int) -> str:
    (days, hours), (minutes, rest) = divmod(seconds // 3600, 24), divmod(seconds % 3600, 60)
    parts = zip((days, hours, minutes, rest), ("d", "h", "min", "s"), strict=True)
    return " ".join(f"{count} {unit}" for count, unit in parts if count) or "0 s"
