"""JSON values from a stream of text, one at a time: lines, values that follow each other, or an array's items."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import NoReturn

from recovery.domain.errors import BadInput
from recovery.domain.values import MAX_DEPTH, Json, JsonObject, canonical, same
from recovery.readers import limits
from recovery.readers.text import NOT_UNICODE, UNDECODED

# Besides white space: the marks of joined files, RFC 7464's separator and DOS's end of file.
_BLANK = re.compile("[ \t\n\f\xa0\u200b\ufeff\x1e\x1a]*")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_OPENS_A_BLOCK = re.compile(r"\{[ \t]*\n")


class Torn(BadInput):
    """The last line has no end and cannot be parsed."""


def _object(pairs: list[tuple[str, Json]]) -> JsonObject:
    result = dict(pairs)
    if len(result) < len(pairs):
        first: JsonObject = {}
        for key, value in pairs:
            if key in first and not same(first[key], value):
                raise BadInput(f"the key `{key[:80]}` is given twice, with different values")
            first[key] = value
    return result


def _constant(name: str) -> NoReturn:
    raise BadInput(f"{name} is not a JSON number")


_decode = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_constant).raw_decode


class JsonStream:
    """Yields each value with the line on which it starts. It holds one value's text at a time."""

    def __init__(self, chunks: Iterable[str]) -> None:
        self._chunks = iter(chunks)
        self._text = ""
        self._position = 0
        self._line = 1

    def __iter__(self) -> Iterator[tuple[int, Json]]:
        while start := self._peek():
            if start == "[":
                yield from self._items()
            else:
                yield self._line, self._value(may_be_torn=True)
            if self._peek() == ",":  # The lines of an array, copied without its brackets.
                self._position += 1

    def _items(self) -> Iterator[tuple[int, Json]]:
        self._position += 1
        while (start := self._peek()) != "]":
            if not start:
                raise BadInput("the array is never closed; the file seems to be cut short", line=self._line)
            yield self._line, self._value(may_be_torn=False)
            if (after := self._peek()) == ",":
                self._position += 1
            elif after not in ("]", ""):
                raise BadInput("not valid JSON: a comma is missing between two records", line=self._line)
        self._position += 1

    def _peek(self) -> str:
        """The next character that is not blank, or nothing at the end."""
        while True:
            blank = _BLANK.match(self._text, self._position)
            self._advance(blank.end() if blank else self._position)
            if self._position < len(self._text):
                return self._text[self._position]
            if not self._read_more():
                return ""

    def _advance(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """At least doubles what is held, so that parsing a long value again and again stays linear."""
        held = len(self._text) - self._position
        if held > limits.MAX_RECORD_BYTES:
            raise self._too_large()
        more, size = [], 0
        for chunk in self._chunks:
            more.append(chunk)
            size += len(chunk)
            if size > min(held, limits.MAX_RECORD_BYTES - held):
                break
        if size:
            self._text, self._position = "".join([self._text[self._position :], *more]), 0
        return size > 0

    def _value(self, *, may_be_torn: bool) -> Json:
        while True:
            try:
                value, end = _decode(self._text, self._position)
                self._check_text(value, self._text[self._position : end])
            except json.JSONDecodeError as error:
                # No token spans lines, so an error that a line end follows is not for lack of text.
                if self._text.find("\n", error.pos) >= 0 or not self._read_more():
                    raise self._syntax_error(error, may_be_torn) from None
            except BadInput as error:
                raise error.at(line=self._line) from None
            except RecursionError:
                cause = f"values are nested deeper than the limit of {MAX_DEPTH} levels"
                raise BadInput(cause, line=self._line) from None
            except ValueError:
                raise BadInput("a number has too many digits", line=self._line) from None
            else:
                self._advance(end)
                return value

    def _check_text(self, value: Json, text: str) -> None:
        if len(text) > limits.MAX_RECORD_BYTES:
            raise self._too_large()
        if not text.isascii() and UNDECODED.search(text):
            raise BadInput(NOT_UNICODE)
        if "\\u" in text and _ESCAPED_SURROGATE.search(text):
            canonical(value)

    def _too_large(self) -> BadInput:
        return limits.too_large("the record", limits.MAX_RECORD_BYTES).at(line=self._line)

    def _syntax_error(self, error: json.JSONDecodeError, may_be_torn: bool) -> BadInput:
        text, start = self._text, self._position
        if may_be_torn and text.find("\n", start) < 0:
            return Torn("the last line is cut short", line=self._line)
        lines_in = text.count("\n", start, error.pos)
        found = text[error.pos : error.pos + 1]
        if (lines_in or found == "\n") and not _OPENS_A_BLOCK.match(text, start):
            return BadInput("not valid JSON: the line ends before its record does", line=self._line)
        if not found:
            cause = "the file ends in the middle of a record"
        elif found in "'“”‘’":
            cause = 'names and text need straight double quotes (")'
        elif found in "#/`":
            cause = "remove the comment or the code fence"
        elif found in "}]" and text[start : error.pos].rstrip().endswith(","):
            cause = f"remove the comma before the closing {found}"
        elif UNDECODED.match(found):
            return BadInput(NOT_UNICODE, line=self._line + lines_in)
        elif found == "\0":
            cause = "it holds NUL bytes; the file is damaged, or was written in more than one encoding"
        else:
            cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
        return BadInput(f"not valid JSON: {cause}", line=self._line + lines_in)
