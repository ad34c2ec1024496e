"""The rows of chosen tables in a plain `pg_dump`. The SQL is parsed and never run."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from recovery.domain.errors import BadInput
from recovery.readers import limits

_TOKEN = re.compile(r"""\s+ | --.* | (?P<quote>[Ee]?'|"|\$(?:[^\W\d]\w*)?\$) | (?P<word>-?\w[\w$]*|.)""", re.VERBOSE)
_STRING_END = re.compile(r"(?:[^']++|'')*+'")
_ESCAPED_STRING_END = re.compile(r"(?:[^'\\]++|''|\\.)*+'", re.DOTALL)
_NAME_END = re.compile(r'(?:[^"]++|"")*+"')
_QUOTE_ENDS = {"'": _STRING_END, "E'": _ESCAPED_STRING_END, '"': _NAME_END}
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_MAX_COLUMNS = 1600  # PostgreSQL's own limit.
_CUT_SHORT = "the dump is cut short, so its newest rows may be missing; dump the database again"


class _Quoted(str):
    """A string's or a name's text, which is never a keyword or punctuation."""


@dataclass(frozen=True)
class DumpRow:
    schema: str
    table: str
    values: dict[str, str | None]


class Dump:
    """`tables` gives each wanted table's usual columns, for a dump of data alone that does not name them."""

    def __init__(self, lines: Iterable[str], tables: dict[str, list[str]]) -> None:
        self.line = 0
        self._lines = self._counted(lines)
        self._tables = tables
        self._columns: dict[tuple[str, str], list[str]] = {}
        self._tokens = self._scan()
        self._open_dumps = 0
        self._database = ""

    def rows(self) -> Iterator[DumpRow]:
        for token in self._tokens:
            if _is(token, "copy"):
                yield from self._copy()
            elif _is(token, "insert"):
                yield from self._insert()
            elif _is(token, "create"):
                self._create()
            elif not _is(token, ";"):
                self._until(";")
        if self._open_dumps > 0:
            raise BadInput(_CUT_SHORT)

    def _copy(self) -> Iterator[DumpRow]:
        schema, table, token = self._table()
        columns = self._column_names() if _is(token, "(") else self._known_columns(schema, table)
        self._until(";")
        for line in self._lines:
            if (line := line.removesuffix("\n")) == "\\.":
                return
            if table in self._tables:
                values = [None if one == "\\N" else _unescape(one) for one in line.split("\t", _MAX_COLUMNS)]
                yield _row(schema, table, columns, values)
        raise BadInput(_CUT_SHORT)

    def _insert(self) -> Iterator[DumpRow]:
        self._until("into")
        schema, table, token = self._table()
        if table not in self._tables:
            self._until(";")
            return
        columns = self._column_names() if _is(token, "(") else self._known_columns(schema, table)
        while not _is(token := self._next(), ";"):
            if _is(token, "("):
                yield _row(schema, table, columns, [None if _is(one, "null") else one for one in self._list()])
            elif _is(token, "on"):  # ON CONFLICT
                self._until(";")
                return

    def _create(self) -> None:
        if _is(token := self._next(), "unlogged"):
            token = self._next()
        if _is(token, "table"):
            schema, table, token = self._table()
            if table in self._tables and _is(token, "("):
                self._columns[schema, table] = [one for one in self._column_names() if one != "constraint"]
        if not _is(token, ";"):
            self._until(";")

    def _table(self) -> tuple[str, str, str]:
        """A table's schema and name, and the token after them."""
        schema, table = "public", _name(self._next())
        if _is(token := self._next(), "."):
            schema, table, token = table, _name(self._next()), self._next()
        return (f"{self._database}.{schema}" if self._database else schema), table, token

    def _known_columns(self, schema: str, table: str) -> list[str]:
        return self._columns.get((schema, table)) or self._tables.get(table, [])

    def _column_names(self) -> list[str]:
        return [_name(one) for one in self._list()]

    def _list(self) -> list[str]:
        """The first token of each item, up to the closing bracket."""
        firsts: list[str] = []
        depth, starts = 1, True
        while depth:
            token = self._next()
            if starts:
                firsts.append(token)
            depth += _is(token, "(") - _is(token, ")")
            starts = depth == 1 and _is(token, ",")
            if len(firsts) > _MAX_COLUMNS:
                raise BadInput(f"a row has more than the limit of {_MAX_COLUMNS} columns")
        return firsts

    def _until(self, word: str) -> None:
        while not _is(self._next(), word):
            pass

    def _next(self) -> str:
        if (token := next(self._tokens, None)) is None:
            raise BadInput(_CUT_SHORT)
        return token

    def _scan(self) -> Iterator[str]:
        for line in self._lines:
            line, position = line.lstrip("\ufeff"), 0
            if self._is_remark(line):
                continue
            while found := _TOKEN.match(line, position):
                position = found.end()
                if found["quote"]:
                    quoted, line, position = self._quoted(found["quote"], line, position)
                    yield quoted
                elif found["word"]:
                    yield found["word"]

    def _is_remark(self, line: str) -> bool:
        """A comment or a psql command. They tell where a dump starts and ends, and whose it is."""
        if line.startswith("-- PostgreSQL database dump"):
            self._open_dumps += -1 if "complete" in line else 1
        elif line.startswith("\\connect "):
            self._database = line.split()[-1].strip('"')
        return line.startswith(("--", "\\"))

    def _quoted(self, quote: str, line: str, position: int) -> tuple[_Quoted, str, int]:
        """The text up to the closing quote, the line that holds that quote, and the place after it."""
        pattern = _QUOTE_ENDS.get(quote.upper())
        parts, size = [], 0
        while (end := _end_of(pattern, quote, line, position)) is None:
            parts.append(line[position:])
            if (size := size + len(line)) > limits.MAX_DOCUMENT_BYTES:
                raise limits.too_large("a quoted value", limits.MAX_DOCUMENT_BYTES)
            line, position = next(self._lines, ""), 0
            if not line:
                raise BadInput(_CUT_SHORT)
        text = ("".join(parts) + line[position : end - 1]).replace(quote[-1] * 2, quote[-1])
        return _Quoted(_unescape(text) if pattern is _ESCAPED_STRING_END else text), line, end

    def _counted(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self.line += 1
            yield line


def _end_of(pattern: re.Pattern[str] | None, quote: str, line: str, position: int) -> int | None:
    if pattern is None:  # A dollar quote, which only ever holds a function's body.
        return None if (start := line.find(quote, position)) < 0 else start + len(quote)
    return found.end() if (found := pattern.match(line, position)) else None


def _is(token: str, word: str) -> bool:
    return not isinstance(token, _Quoted) and token.lower() == word


def _name(token: str) -> str:
    return str(token) if isinstance(token, _Quoted) else token.lower()


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: _ESCAPES.get(found[1], found[1]), text) if "\\" in text else text


def _row(schema: str, table: str, columns: list[str], values: list[str | None]) -> DumpRow:
    if len(values) > len(columns):
        raise BadInput(f"a row of {table} has {len(values)} values for {len(columns)} columns")
    return DumpRow(schema, table, dict(zip(columns, values, strict=False)))
