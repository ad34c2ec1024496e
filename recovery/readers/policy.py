"""Policy files: TOML to a checked Policy, with errors that name the line."""

import re
import tomllib
from itertools import takewhile
from operator import eq
from pathlib import Path

from recovery.destinations import check_policy
from recovery.domain import fields
from recovery.domain.errors import BadInput
from recovery.domain.policy import Policy, parse_policy
from recovery.domain.spelling import fold
from recovery.domain.values import MAX_DEPTH, Json, JsonObject
from recovery.readers import limits
from recovery.readers.redaction import mask_error
from recovery.readers.text import NOT_UNICODE, UNDECODED, decode, printable, read_chunks

_TOO_DEEP = f"values are nested deeper than the limit of {MAX_DEPTH} levels"
_SYNTAX_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)$")
_TABLE_NAMED = re.compile(r"\[([^\]]+)\]")
_KEY_PART = re.compile(r"""[\w-]++|"[^"\n]*+"|'[^'\n]*+'""")
_KEY = rf"(?:{_KEY_PART.pattern})(?:[ \t]*+\.[ \t]*+(?:{_KEY_PART.pattern}))*+"
_DEFINITION = re.compile(rf"[ \t]*+(?:\[\[?[ \t]*+(?P<table>{_KEY})[ \t]*+\]|(?P<key>{_KEY})[ \t]*+=)")
_SECTIONS = fields.shaped(dict.fromkeys(("workflows?", "destinations?"), fields.mapping_of(fields.table)), closed=True)


def read_policy_text(path: Path) -> str:
    try:
        if not path.exists():
            raise BadInput("no such file")
        if not path.is_file():
            raise BadInput("is not a plain file")
        text = ""
        for chunk in decode(read_chunks(path)):
            text += chunk
            _check_size(text)
        if not (text := _cleaned(text)).strip():
            raise BadInput("the file is empty; if no policy is meant, put a comment in it")
        return text
    except OSError as error:
        raise BadInput(f"cannot be read: {error.strerror}", file=printable(str(path))) from None
    except BadInput as error:
        raise error.at(file=printable(str(path))) from None


def parse_policy_text(text: str, *, name: str = "policy", second_person: bool = True) -> Policy:
    document: Json = None
    try:
        _check_size(text)
        text = _cleaned(text)
        document = _parse_toml(text)
        policy = parse_policy(document, second_person=second_person)
        check_policy(policy)
    except (OverflowError, RecursionError):
        cause = "`secret_patterns`: a pattern is too large or too deeply nested"
        raise BadInput(cause, file=name) from None
    except BadInput as error:
        line = error.line or (_line_of(error.cause, text) if document else None)
        raise BadInput(mask_error(error, state=document).cause, file=name, line=line) from None
    return policy


def written_tables(text: str) -> dict[tuple[str, str], JsonObject]:
    """Of a valid policy: each workflow's and each destination's table as it is written, by section and name."""
    sections = _SECTIONS(_parse_toml(_cleaned(text)))
    return {(section, name): table for section, tables in sections.items() for name, table in tables.items()}


def _check_size(text: str) -> None:
    if len(text) > limits.MAX_POLICY_BYTES:
        raise limits.too_large("the policy", limits.MAX_POLICY_BYTES)


def _cleaned(text: str) -> str:
    if undecoded := UNDECODED.search(text):
        raise BadInput(NOT_UNICODE, line=text.count("\n", 0, undecoded.start()) + 1)
    return re.sub(r"\r\n?", "\n", text).replace("\ufeff", "").rstrip("\x1a")


def _parse_toml(text: str) -> Json:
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


def _line_of(cause: str, text: str) -> int | None:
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
