"""Journals: recognising one, and reading its records as a stream."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

from recovery.domain.errors import BadInput
from recovery.domain.journal_format import OBSERVATIONS, WORKER_RECORDS, parse_record
from recovery.domain.policy import Policy
from recovery.domain.records import Record, ending_record
from recovery.domain.values import Json
from recovery.readers.archives import is_archive
from recovery.readers.base import ReadOptions, Warn
from recovery.readers.endings import Endings
from recovery.readers.json_stream import JsonStream, Torn
from recovery.readers.redaction import mask_error, mask_record
from recovery.readers.text import decode, read_chunks

_ENVELOPE = frozenset({"workflow", "run", "type", "at"})
_TYPES = WORKER_RECORDS | OBSERVATIONS
_ENVELOPE_KEY = re.compile(r"""["'“](workflow|run|type|at)["'”]\s{0,8}:""", re.IGNORECASE)
_FIRST_KEY = re.compile(r'[\s\ufeff\[]*+\{\s*+"workflow"\s*+:\s*+"', re.IGNORECASE)
_VALUES_SAMPLED = 20


def is_journal(path: Path) -> bool:
    """Whether it is meant as one. A damaged journal must be refused, not passed over as some other file."""
    if is_archive(path):
        return False
    head = next(decode(read_chunks(path)))
    if head.lstrip(" \t\n\ufeff").startswith(("{", "[")):
        with suppress(BadInput):
            values = islice(JsonStream(decode(read_chunks(path))), _VALUES_SAMPLED)
            return any(_is_like_a_record(value) for _, value in values)
        if _FIRST_KEY.match(head) or _has_envelope(head[:400]):
            return True
    lines = [line.strip() for line in head.split("\n") if line.strip()]
    records = sum(line.startswith("{") and _has_envelope(line) for line in lines)
    return records > 0 and (2 * records >= len(lines) or not {".jsonl", ".ndjson"}.isdisjoint(path.suffixes))


def _is_like_a_record(value: Json) -> bool:
    if not isinstance(value, dict):
        return False
    given = {key.strip().lower(): item for key, item in value.items()}
    envelope = len(_ENVELOPE & given.keys())
    if envelope >= 3 and ("type" in given or "seq" in given):
        return True
    return envelope >= 2 and any(isinstance(item, str) and item.lower() in _TYPES for item in given.values())


def _has_envelope(text: str) -> bool:
    return len({key.lower() for key in _ENVELOPE_KEY.findall(text)}) >= 3


def read_journal(
    path: Path, options: ReadOptions, warn: Warn, progress: Callable[[int], None] | None = None
) -> Iterator[Record]:
    """Its masked records, and then one for each run that says how the file ended."""
    count, torn = 0, False
    with closing(Endings()) as endings:
        try:
            for _, parsed in _records(JsonStream(decode(read_chunks(path, progress))), options.policy):
                record = mask_record(parsed, options.policy.workflow(parsed.workflow))
                endings.note(record)
                count += 1
                yield record
        except Torn as error:
            torn = True
            warn(f"line {error.line} is torn (cut short as it was written) and was left out; a record may be missing")
        for workflow, run, ends in endings.by_run():
            yield ending_record(workflow, run, torn=torn, records=count, ends=ends, at=options.now)


def parse_body(data: bytes, policy: Policy | None = None) -> Iterator[tuple[int, Record]]:
    """The records of a request, not masked yet, each with its line. Here a torn line is bad input."""
    return _records(JsonStream(decode([data])), policy or Policy())


def _records(stream: JsonStream, policy: Policy) -> Iterator[tuple[int, Record]]:
    try:
        for line, raw in stream:
            try:
                record = parse_record(raw)
            except BadInput as error:
                workflow = policy.workflow(str(raw.get("workflow"))) if isinstance(raw, dict) else None
                raise mask_error(error, workflow, state=raw).at(line=line) from None
            yield line, record
    except Torn:
        raise
    except BadInput as error:
        raise mask_error(error) from None
