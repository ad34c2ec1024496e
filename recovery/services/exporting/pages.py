"""Recovery logs as one page that needs nothing else: no script, no font, no address."""

from collections.abc import Iterable, Iterator
from datetime import UTC
from pathlib import Path

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.utils import timezone

from recovery.domain.logs.decisions import decisions
from recovery.domain.values import JsonObject
from recovery.models import AuditEntry
from recovery.models.exports import Contents
from recovery.models.statements import chunks
from recovery.selectors.logs import entry_report

STYLES = ("base.css", "items.css", "log.css", "log-print.css")
ENTRIES_PER_TABLE = 500


def printable(
    cover: JsonObject, logs: Iterable[JsonObject], others: Iterable[AuditEntry], contents: Contents
) -> Iterator[bytes]:
    """`others` are the entries that belong to no run. `contents` is read last, when it is complete."""
    styles = "\n".join(Path(str(finders.find(name))).read_text(encoding="utf-8") for name in STYLES)
    yield _rendered("logs/print/opening.html", {"cover": cover, "styles": styles})
    for log in logs:
        yield _rendered("logs/log.html", {"log": log})
    for number, chunk in enumerate(chunks(others, ENTRIES_PER_TABLE)):
        told = list(decisions([entry_report(entry) for entry in chunk]))
        yield _rendered("logs/print/others.html", {"decisions": told, "first": not number})
    yield _rendered("logs/print/closing.html", {"contents": contents})


def _rendered(template: str, context: JsonObject) -> bytes:
    with timezone.override(UTC):  # The file will be read in other zones.
        return render_to_string(template, context).encode()
