"""A tool's title: policy's template that turns arguments into words. It reads JSON fields, and nothing else."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from recovery.domain.errors import BadInput
from recovery.domain.values import Json, as_text

MAX_TEMPLATE_LENGTH = 200
MAX_VALUE_LENGTH = 60

_TOKEN = re.compile(r"(\{\{|\}\}|\{[^{}]*\}|[{}])")
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,30}")
_INDEX = re.compile(r"[0-9]{1,9}")


def _cents(value: Json) -> str | None:
    if not _WHOLE_NUMBER.fullmatch(text := as_text(value)):
        return None
    units, cents = divmod(abs(int(text)), 100)
    return f"{'-' if int(text) < 0 else ''}{units:,}.{cents:02}"


def _count(value: Json) -> str | None:
    return f"{len(value):,}" if isinstance(value, list | dict) else None


def _plain(value: Json) -> str:
    listed = isinstance(value, list) and value
    return ", ".join(map(as_text, value[:MAX_VALUE_LENGTH])) if listed else as_text(value)


_FORMATS: dict[str, Callable[[Json], str | None]] = {"": _plain, "cents": _cents, "count": _count}


@dataclass(frozen=True)
class _Slot:
    path: str
    format: str

    def fill(self, arguments: Json) -> str:
        """What does not fit its format is shown as it is, in brackets, so that it is never read as an amount."""
        value = _at(arguments, self.path)
        if value is None:
            return f"[no {self.path}]"
        text = _FORMATS[self.format](value)
        return f"[{self.path} {_one_line(as_text(value))}]" if text is None else _one_line(text)


@dataclass(frozen=True)
class Title:
    parts: tuple[str | _Slot, ...] = ()

    def of(self, arguments: Json) -> str:
        """Empty if there is no template, or if the arguments hold none of the fields that it names."""
        slots = [part for part in self.parts if isinstance(part, _Slot)]
        if slots and all(_at(arguments, slot.path) is None for slot in slots):
            return ""
        return "".join(part if isinstance(part, str) else part.fill(arguments) for part in self.parts)


def _at(value: Json, path: str) -> Json:
    if isinstance(value, dict) and path in value:  # A field's own name may hold a dot.
        return value[path]
    for name in path.split("."):
        if isinstance(value, list) and _INDEX.fullmatch(name) and int(name) < len(value):
            value = value[int(name)]
        else:
            value = value.get(name) if isinstance(value, dict) else None
    return value


def _one_line(text: str) -> str:
    """Characters that hide or reorder text are replaced by one that shows."""
    line = "".join(each if each.isprintable() else " " if each.isspace() else "�" for each in text[:MAX_VALUE_LENGTH])
    return line + "…" if len(text) > MAX_VALUE_LENGTH else line


def parse_title(template: Json) -> Title:
    if not isinstance(template, str) or not template.strip() or not template.isprintable():
        raise BadInput('must be one line of text, such as "Refund of {amount_cents:cents} EUR, order {order_id}"')
    if len(template) > MAX_TEMPLATE_LENGTH:
        raise BadInput(f"is longer than the limit of {MAX_TEMPLATE_LENGTH} characters")
    return Title(tuple(_part(token) for token in _TOKEN.split(template.strip()) if token))


def _part(token: str) -> str | _Slot:
    if token in ("{{", "}}"):
        return token[0]
    if token in ("{", "}"):
        raise BadInput(f"has a `{token}` without its pair; write `{token * 2}` for the character itself")
    if not token.startswith("{"):
        return token
    path, _, format = (each.strip() for each in token[1:-1].partition(":"))
    if not all(path.split(".")) or re.search(r"[\[\]!]", path):
        raise BadInput(f"`{token}` must name an argument, like `{{order_id}}` or `{{lines.0.sku}}`")
    if format not in _FORMATS:
        raise BadInput(f"`{token}` has an unknown format; use `cents` or `count`, or leave it out")
    return _Slot(path, format)
