"""The keys and the earlier head that an auditor brings, however an editor or a shell saved them."""

import os
from pathlib import Path

import msgspec

from recovery.audit.errors import Broken
from recovery.audit.heads import MAX_NOTE_LENGTH, SignedHead
from recovery.audit.keys import PublicKey
from recovery.domain.errors import BadInput
from recovery.readers.text import decode, unreadable


def read_keys(given: str) -> list[PublicKey]:
    """From the keys themselves, or from the name of a file that holds them."""
    is_file = os.path.exists(given) or "+" not in given  # noqa: PTH110 (a key can be too long for `Path.exists`)
    try:
        words = (small_text(Path(given)) if is_file else given).split()
        if not words:
            raise BadInput("there is no key in it")
        return [PublicKey.parse(word) for word in words]
    except BadInput as error:
        raise error.at(file=given if is_file else "--key") from None


def read_head(path: Path) -> SignedHead:
    """From a signed note, a webhook's message, or the first line of an earlier export."""
    try:
        text = small_text(path).strip()
        if text.startswith("{"):
            text = _note_in(text)
        return SignedHead.parse("".join(f"{line.strip()}\n" for line in text.strip().split("\n")))
    except Broken:
        raise BadInput("is not a signed tree head, nor an export", file=str(path)) from None
    except BadInput as error:
        raise error.at(file=str(path)) from None


def small_text(path: Path) -> str:
    """No more than the start of a large file."""
    try:
        with path.open("rb") as file:
            return "".join(decode([file.read(16 * MAX_NOTE_LENGTH)])).replace("\ufeff", "")
    except OSError as error:
        raise unreadable(error) from None


class _Holder(msgspec.Struct):
    head: str = ""
    data: "_Holder | None" = None


def _note_in(text: str) -> str:
    for candidate in (text, text.partition("\n")[0]):
        try:
            found = msgspec.json.decode(candidate, type=_Holder)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            continue
        return (found.data or found).head
    return ""
