"""What a person chooses about an import: which runs, and under which workflows."""

import re
from datetime import datetime

import msgspec

from recovery.domain import fields as f
from recovery.domain.errors import BadInput
from recovery.domain.times import parse_time
from recovery.domain.values import JsonObject


class Choices(msgspec.Struct, frozen=True, omit_defaults=True):
    """All but `since` are for a framework's files: a journal names its own workflows and runs."""

    workflow: str | None = None
    run: str | None = None
    workflow_key: str | None = None
    workflow_prefixes: dict[str, str] = {}
    since: datetime | None = None

    def workflow_of(self, run: str, metadata: JsonObject) -> str | None:
        """By the longest prefix of its id, then by its metadata, then the one workflow that was named."""
        if prefixes := [prefix for prefix in self.workflow_prefixes if run.startswith(prefix)]:
            return self.workflow_prefixes[max(prefixes, key=len)]
        label = metadata.get(self.workflow_key) if self.workflow_key else None
        return str(label) if isinstance(label, str | int | float) and str(label).strip() else self.workflow


def parse_since(text: str) -> datetime:
    """A time, or a date, which starts at midnight UTC."""
    try:
        return parse_time(f"{text.strip()}T00:00:00Z" if re.fullmatch(r"\d{4}-\d\d-\d\d", text.strip()) else text)
    except BadInput as error:
        if "no zone" in error.cause:
            raise
        raise BadInput(f"{text!r} is not a date; write it like 2026-03-02 or 2026-03-02T09:00:00Z") from None


def parse_prefix(text: str) -> tuple[str, str]:
    prefix, _, workflow = text.rpartition("=")
    if not prefix.strip() or not workflow.strip():
        raise BadInput(f"{text!r} is not PREFIX=WORKFLOW, such as refund-=refunds")
    return f.within("the prefix", f.exact_name, prefix.strip()), f.within("the workflow's name", f.name, workflow)
