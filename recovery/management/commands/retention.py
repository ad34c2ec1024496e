from collections import Counter
from typing import Any

from django.core.management import BaseCommand, CommandParser

from recovery.domain.times import show_time
from recovery.management.report import counted, printable
from recovery.selectors.retention import expired_lineages, holds, periods
from recovery.services.accounts import COMMAND_LINE
from recovery.services.retention import apply_retention, place_hold, release_hold


class Command(BaseCommand):
    help = "Erase the content of runs that have outlived policy's `retain_for`, or hold them back."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        apply = verbs.add_parser("apply", help="erase what is due; this cannot be undone")
        apply.add_argument("--dry-run", action="store_true", help="only say what would be erased, and what kept")
        apply.add_argument("--workflow", metavar="NAME", default="", help="(default: all)")
        hold = verbs.add_parser("hold", help="place a legal hold")
        hold.add_argument("--workflow", metavar="NAME", required=True)
        hold.add_argument("--run", metavar="NAME", default="", help="(default: every run of the workflow)")
        hold.add_argument("--reason", required=True)
        verbs.add_parser("holds", help="list the legal holds")
        release = verbs.add_parser("release", help="release a legal hold")
        release.add_argument("id", type=int)
        release.add_argument("--reason", required=True)

    def handle(self, *args: Any, **given: Any) -> None:
        match given["verb"]:
            case "apply":
                _apply(given["workflow"], dry_run=given["dry_run"])
            case "hold":
                hold = place_hold(actor=COMMAND_LINE, **{name: given[name] for name in ("workflow", "run", "reason")})
                print(printable(f"Hold {hold.pk} is on {hold}."))
            case "holds":
                for each in holds():
                    print(printable(f"{each.pk}  {each}  {show_time(each.at)} by {each.by}: {each.reason}"))
            case "release":
                release_hold(actor=COMMAND_LINE, id=given["id"], reason=given["reason"])


def _apply(workflow: str, *, dry_run: bool) -> None:
    if not periods(workflow):
        print("Policy sets no `retain_for`, so every run is kept for good.")
        return
    runs, verb = Counter[bool](), "would erase" if dry_run else "erased"
    for each in expired_lineages(workflow) if dry_run else apply_retention(actor=COMMAND_LINE, workflow=workflow):
        runs[bool(each.kept)] += len(each.runs)
        note = each.kept or f"last record {show_time(each.last_at)}"
        print(printable(f"{'kept' if each.kept else verb:<{len(verb)}}  {each}: {note}"))
    closing = " Nothing was changed." if dry_run else ""
    print(
        f"{verb.capitalize()} {counted(runs[False], 'run')}; kept {runs[True]} that had outlived the period.{closing}"
    )
