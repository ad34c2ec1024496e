"""A small journal, and ways to read one."""

import json
from datetime import UTC, datetime

from recovery.domain.errors import BadInput
from recovery.domain.policy import Policy
from recovery.readers.base import ReadOptions
from recovery.readers.files import read_paths

NOW = datetime(2026, 3, 2, 10, tzinfo=UTC)


def raw(type, **fields):
    return {"workflow": "refunds", "run": "r-1", "type": type, "at": "2026-03-02T09:00:00Z", **fields}


RECORDS = [
    raw("run.started", seq=1, workflow_version="3", owner="Zoë"),
    raw("heartbeat"),
    raw("action.dispatched", seq=2, action="refund:1042", tool="refund", arguments={"amount": 49.5, "to": "Åsa ✅"}),
    raw("action.completed", seq=3, action="refund:1042", receipt="re_1"),
]


def lines(records=RECORDS):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


class Read:
    """All that came of reading some paths. A refused batch leaves an error and no records."""

    def __init__(self, *paths, **options):
        self.names, self.records, self.errors, self.warnings = [], [], [], []
        for batch in list(read_paths(paths, ReadOptions(Policy(), NOW, **options), self.warnings.append)):
            try:
                self.records += list(batch.records)
                self.names.append(batch.name)
            except BadInput as error:
                self.errors.append(str(error))
            self.warnings += batch.warnings


def read_content(folder, content, name="journal.jsonl"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Read(path, base=folder)
