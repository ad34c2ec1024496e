"""CSV that Excel opens as it was meant. Guarding a cell alters it, so such a file is a view and never the evidence."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from recovery.domain.values import Json, as_text

BOM = "\ufeff".encode()  # Without it Excel reads UTF-8 as the machine's old code page.
MAX_CELL_LENGTH = 32_000  # Excel holds 32,767 UTF-16 units.

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
# Excel would drop a leading zero, round a long number, or take it for a date.
_CONVERTED = re.compile(r"(?![1-9]\d{0,10}$)\d[\d .,:/%-]*(?:[eE][+-]?\d+)?|(?i:true|false)")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def csv_line(cells: Iterable[Json]) -> bytes:
    return (",".join('"' + _cell(each).replace('"', '""') + '"' for each in cells) + "\r\n").encode()


def _cell(value: Json) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return f"{value.astimezone(UTC):%Y-%m-%d %H:%M:%S}"
    text = _CONTROL.sub("\ufffd", as_text(value))
    if len(units := text.encode("utf-16-le")) > 2 * MAX_CELL_LENGTH:
        text = units[: 2 * MAX_CELL_LENGTH].decode("utf-16-le", "ignore") + "… (cut short)"
    return f"'{text}" if _FORMULA.match(text) or (value != 0 and _CONVERTED.fullmatch(text)) else text
