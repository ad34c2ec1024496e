"""The pages' words for the rules' names, and the tone in which each is drawn."""

from datetime import timedelta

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
}

_TONES = {
    "good": "healthy unchanged completed ready pass found granted has_receipt checked seconded stored",
    "warn": "failing unreadable outcome_unknown unknown expired open interrupted assumed mismatched untrusted late",
    "bad": "paused changed blocked fail failed conflict denied rejected refused unrecoverable not_met error duplicate "
    "possible_duplicate contradiction unapproved after_fence owed",
    "busy": "running resuming in_flight pending awaiting_approval waiting deferred absent handed_off",
    "void": "revoked withdrawn declined",
}
TONES = {name: tone for tone, names in _TONES.items() for name in names.split()}

EVENTS = {
    "run.started": "Run started",
    "run.resumed": "Run resumed",
    "run.stopped": "Worker stopped",
    "run.fenced": "Worker fenced",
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

_UNITS = ((172_800, 86_400, "d"), (7200, 3600, "h"), (60, 60, "min"), (0, 1, "s"))


def label(name: object) -> str:
    text = str(name)
    return LABELS.get(text) or EVENTS.get(text) or sentence(text.replace("_", " ").replace(".", " "))


def sentence(text: object) -> str:
    """With a capital, unless it begins with a name that a capital would change."""
    words = str(text)
    return words[:1].upper() + words[1:] if words.partition(" ")[0].rstrip(",:").isalpha() else words


def duration(span: timedelta) -> str:
    seconds = int(abs(span.total_seconds()))
    return next(f"{seconds // size} {unit}" for least, size, unit in _UNITS if seconds >= least)
