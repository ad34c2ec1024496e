"""What a log may say of a run's content. It names things, and quotes only for those who may see arguments.

It holds no digest of content either: a reader could test guesses against one.
"""

from datetime import datetime

from recovery.domain.receipts import MAX_ID_LENGTH, Receipt, Source
from recovery.domain.times import format_time
from recovery.domain.values import Json, JsonObject

_NAMING = ("name", "source", "version", "path", "sha256", "id", "ref", "uri", "url", "etag")
_ID_ENDINGS = ("id", "ref", "reference")
_PROSE = ("content", "contents", "text", "body", "message", "messages", "prompt", "answer", "history", "conversation")
LEFT_OUT = "[left out]"


def time_of(time: datetime | None) -> str | None:
    return format_time(time) if time else None


def is_short(value: Json) -> bool:
    """A number, or text that could be a name, a path or a version."""
    return not isinstance(value, dict | list) and len(str(value)) <= MAX_ID_LENGTH and "\n" not in str(value)


def references(value: Json) -> list[JsonObject]:
    """Inputs or artifacts, in whatever shape a worker gave them, cut down to what names them."""
    if isinstance(value, dict) and "name" not in value and "path" not in value:
        named = ((name, each) for name, each in value.items() if name.lower() not in _PROSE)
        value = [{"name": name, **(each if isinstance(each, dict) else {"version": each})} for name, each in named]
    items = value if isinstance(value, list) else [value]
    shaped = (item if isinstance(item, dict) else {"name": item} for item in items)
    cut = ({name: item[name] for name in _NAMING if item.get(name) and is_short(item[name])} for item in shaped)
    return [item for item in cut if item]


def without_prose(value: Json) -> Json:
    """A result, less whatever could be a model's words or a source's."""
    if isinstance(value, dict):
        return {name: LEFT_OUT if name.lower() in _PROSE else without_prose(each) for name, each in value.items()}
    if isinstance(value, list):
        return [without_prose(each) for each in value]
    return value if is_short(value) and len(str(value).split()) <= 3 else LEFT_OUT


def receipt_shown(receipt: Receipt, *, with_arguments: bool) -> Json:
    """None if nothing of it may be shown. A destination's whole reply often repeats the arguments."""
    value = receipt.value
    if receipt.source == Source.WORKER and not receipt.record.epoch:
        # In a framework's files the tool's whole result stands as its receipt.
        return (value if is_short(value) else without_prose(value)) if with_arguments else None
    if is_short(value) or (isinstance(value, list) and all(isinstance(v, str) and is_short(v) for v in value)):
        return value
    if with_arguments:
        return without_prose(value)
    fields = value if isinstance(value, dict) else {}
    ids = {name: each for name, each in fields.items() if name.lower().endswith(_ID_ENDINGS) and is_short(each)}
    return {"id": ids["id"]} if "id" in ids else ids or None
