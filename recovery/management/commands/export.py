import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandParser

from recovery.audit.given import read_head
from recovery.domain import fields
from recovery.domain.errors import BadInput
from recovery.domain.exporting import MAX_LIST_LENGTH, Format, Order, parse_references, signature_name
from recovery.management.arguments import checked
from recovery.management.progress import progress_bar
from recovery.management.report import printable
from recovery.readers.choices import parse_since
from recovery.readers.text import decode, read_chunks
from recovery.services.accounts import COMMAND_LINE
from recovery.services.exporting.making import Making

STANDARD = Path("-")
_BY_ENDING = {".csv": Format.CSV, ".html": Format.HTML, ".htm": Format.HTML}


class Command(BaseCommand):
    help = "Export recovery logs and the audit log, or the population of effects. The export is itself logged."

    def add_arguments(self, parser: CommandParser) -> None:
        name, time, add = checked(fields.name), checked(parse_since), parser.add_argument
        add("--workflow", metavar="W", type=name, help="only this workflow")
        add("--run", metavar="R", type=name, help="only this run, with its predecessors and successors")
        add("--since", metavar="T", type=time, help="from this time, or from midnight UTC on this date")
        add("--until", metavar="T", type=time, help="up to this time or date, which is itself left out")
        add("--format", choices=list(map(str, Format)), help="default: csv or html if FILE ends so, otherwise bundle")
        add("--out", metavar="FILE", type=Path, required=True, help="the file to write, or - for standard output")
        add("--without-arguments", action="store_true", help="for a reader who may not see arguments")
        add("--with-records", action="store_true", help="bundle: also the journal records, with all that they hold")
        add("--cursor", metavar="N", type=int, default=0, help="jsonl: go on from where the last export ended")
        add("--since-head", metavar="FILE", type=Path, help="bundle: prove that the log only grew since this head")
        add = parser.add_argument_group("sampling").add_argument
        add("--effects", action="store_true", help="every effect in the period as csv, with a signed count beside it")
        add("--tool", metavar="NAME", type=name, help="only runs that used this tool")
        add("--match", metavar="FILE", type=Path, help="only runs with these receipts or order numbers; - reads stdin")

    def handle(self, *args: Any, **given: Any) -> None:
        out, order = given["out"], _order(given)
        if order.effects and (out == STANDARD or _is_special(out)):
            raise BadInput("--effects writes two files, so --out must name one")
        with progress_bar() as show:
            making = Making(COMMAND_LINE, order, show)
            _write(out, making.chunks())
        lines = [f"{out}: {making.contents}"]
        if order.effects:
            beside = out.with_name(signature_name(out.name))
            _write(beside, [making.sign(out.name)])
            lines.append(f"{beside}: the signed count")
        if order.references:
            lines.append(f"{len(order.references) - len(making.contents.misses):,} of {len(order.references):,} found")
            lines += [f"not found: {miss}" for miss in making.contents.misses]
        print("\n".join(map(printable, lines)), file=sys.stderr if out == STANDARD else sys.stdout)


def _order(given: dict[str, Any]) -> Order:
    usual = Format.CSV if given["effects"] else _BY_ENDING.get(given["out"].suffix.lower(), Format.BUNDLE)
    same = ("workflow", "run", "since", "until", "tool", "effects", "without_arguments", "with_records", "cursor")
    return Order(
        Format(given["format"] or usual),
        references=_references(given["match"]) if given["match"] else [],
        since_head=read_head(given["since_head"]).size if given["since_head"] else None,
        **{name: given[name] for name in same if given[name]},
    )


def _references(path: Path) -> list[str]:
    text = ""
    try:
        for piece in decode(
            [sys.stdin.buffer.read(4 * MAX_LIST_LENGTH + 4)] if path == STANDARD else read_chunks(path)
        ):
            if len(text := text + piece) > MAX_LIST_LENGTH:
                break
        return parse_references(text)
    except BadInput as error:
        raise error.at(file=str(path)) from None


def _is_special(path: Path) -> bool:
    return os.path.exists(path) and not path.is_file()  # noqa: PTH110 (`Path.exists` raises where it may not look)


def _write(path: Path, chunks: Iterable[bytes]) -> None:
    """Whole or not at all, and for its owner alone. A device or a pipe is written to as it is."""
    if path == STANDARD:
        sys.stdout.buffer.writelines(chunks)
        return
    try:
        if _is_special(path):
            with path.open("wb") as file:
                file.writelines(chunks)
            return
        target = path.resolve()
        partial = target.with_name(f".export-{os.getpid()}.part")
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.writelines(chunks)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"cannot be written: {error.strerror}", file=str(path)) from None
