"""The destination's own list of effects, and how one list differs from another."""

import json
from collections import Counter
from dataclasses import dataclass

from recovery.domain.drills.report import Effect
from recovery.domain.errors import BadInput
from recovery.domain.values import Json, as_text


@dataclass(frozen=True)
class Difference:
    repeated: list[str]  # The baseline has these, but fewer times.
    new: list[str]
    missing: list[str]

    def __bool__(self) -> bool:
        return bool(self.repeated or self.new or self.missing)


def parse_effects(text: str) -> list[Effect]:
    """A JSON array, JSON Lines, or plain lines."""
    text = text.removeprefix("\ufeff").strip()
    if text.startswith("[") and isinstance(whole := _json(text), list):
        return [_effect(entry) for entry in whole]
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    return [_effect(_json(line) if line.startswith("{") else line) for line in lines]


def difference(found: list[Effect], expected: list[Effect], *, inputs_changed: bool = False) -> Difference:
    """After an input has changed, an effect may read otherwise, and the judge says whether it is right."""
    have, want = Counter(each.what for each in found), Counter(each.what for each in expected)
    new, missing = [what for what in have if what not in want], list((want - have).elements())
    replaced = min(len(new), len(missing)) if inputs_changed else 0
    repeated = [what for what, times in have.items() if times > max(want[what], 1)]
    return Difference(repeated, new[replaced:], missing[replaced:])


def _json(text: str) -> Json:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _effect(entry: Json) -> Effect:
    if isinstance(entry, str):
        return Effect(entry)
    if not isinstance(entry, dict) or entry.get("what") in (None, ""):
        raise BadInput('each effect must be a line like {"what": "refund of order 7", "stamp": "..."}')
    return Effect(as_text(entry["what"]), as_text(entry["stamp"] or "") if "stamp" in entry else None)
