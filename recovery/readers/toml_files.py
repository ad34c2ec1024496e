"""TOML as people save it, with errors that name the line."""

import re
import tomllib
from itertools import takewhile
from operator import eq
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.domain.spelling import fold
from recovery.domain.values import MAX_DEPTH, Json
from recovery.readers import limits
from recovery.readers.text import NOT_UNICODE, UNDECODED, decode, printable, read_chunks

_TOO_DEEP = f"values are nested deeper than the limit of {MAX_DEPTH} levels"
_SYNTAX_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
_TABLE_NAMED = re.compile(r"\[([^\]]+)\]")
_KEY_PART = re.compile(r"""[\w-]++|"[^"\n]*+"|'[^'\n]*+'""")
_KEY = rf"(?:{_KEY_PART.pattern})(?:[ \t]*+\.[ \t]*+(?:{_KEY_PART.pattern}))*+"
_DEFINITION = re.compile(rf"[ \t]*+(?:\[\[?[ \t]*+(?P<table>{_KEY})[ \t]*+\]|(?P<key>{_KEY})[ \t]*+=)")


def read_toml_text(path: Path, what: str, *, if_empty: str) -> str:
    try:
        if not path.exists():
            raise BadInput("no such file")
        if not path.is_file():
            raise BadInput("is not a plain file")
        text = ""
        for chunk in decode(read_chunks(path)):
            text += chunk
            check_size(text, what)
        if not (text := cleaned(text)).strip():
            raise BadInput(f"the file is empty; {if_empty}")
        return text
    except OSError as error:
        raise BadInput(f"cannot be read: {error.strerror}", file=printable(str(path))) from None
    except BadInput as error:
        raise error.at(file=printable(str(path))) from None


def check_size(text: str, what: str) -> None:
    if len(text) > limits.MAX_POLICY_BYTES:
        raise limits.too_large(what, limits.MAX_POLICY_BYTES)


def cleaned(text: str) -> str:
    if undecoded := UNDECODED.search(text):
        raise BadInput(NOT_UNICODE, line=text.count("\n", 0, undecoded.start()) + 1)
    return re.sub(r"\r\n?", "\n", text).replace("\ufeff", "").rstrip("\x1a")


def parse_toml(text: str) -> Json:
    for number, content in enumerate(text.split("\n"), 1):
        # tomllib's cost grows with the square of a key's parts.
        if content.count(".") > MAX_DEPTH and len(_key_parts(_DEFINITION.match(content))) > MAX_DEPTH:
            raise BadInput(_TOO_DEEP, line=number)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise BadInput(_TOO_DEEP) from None
    except ValueError as error:
        lines = text.rstrip("\n").split("\n")
        place = _SYNTAX_PLACE.search(str(error))
        line = min(int(place[1]), len(lines)) if place and place[1] else len(lines)
        cause = _SYNTAX_PLACE.sub("", str(error))
        raise BadInput(f"not valid TOML: {cause}{_syntax_hint(lines[line - 1])}", line=line) from None


def _syntax_hint(line: str) -> str:
    if re.search("[“”‘’]", line):
        return '; use straight quotes (")'
    if "\xa0" in line:
        return "; the line holds a no-break space, so type its spaces again"
    definition = _DEFINITION.match(line)
    if definition and definition["key"]:
        value = line[definition.end() :].partition("#")[0].strip()
        if value.lower() in ("true", "false", "yes", "no") and value not in ("true", "false"):
            return f"; write `{definition['key']}` as true or false, in lower case"
        if re.fullmatch(r"\d+ ?[a-zA-Z]+|[a-zA-Z][\w.-]*", value) and value not in ("true", "false"):
            return f"; put the value of `{definition['key']}` in double quotes"
    return ""


def line_of(cause: str, text: str) -> int | None:
    """The line whose key is named most fully by the error, since tomllib keeps no positions."""
    keys = re.findall(r"`([^`]*)`", cause.partition("; did you mean")[0])
    if header := _TABLE_NAMED.match(cause):
        keys = [*header[1].split("."), *keys]
    named = [fold(key) for key in keys]
    best, best_line = 0, None
    table: list[str] = []
    for line, content in enumerate(text.split("\n"), 1):
        if definition := _DEFINITION.match(content):
            parts = _key_parts(definition)
            table = parts if definition["table"] else table
            path = parts if definition["table"] else table + parts
            if (score := _leading_matches(path, named)) > best:
                best, best_line = score, line
    return best_line


def _key_parts(definition: re.Match[str] | None) -> list[str]:
    key = (definition["table"] or definition["key"]) if definition else ""
    return [fold(part.strip("\"'")) for part in _KEY_PART.findall(key)]


def _leading_matches(path: list[str], named: list[str]) -> int:
    return len(list(takewhile(bool, map(eq, path, named))))
