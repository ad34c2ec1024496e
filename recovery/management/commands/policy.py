import sys
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandParser
from django.utils import timezone

from recovery.domain.drafting import draft_policy
from recovery.domain.policy import Policy
from recovery.management.arguments import add_reading, choices_in
from recovery.management.report import counted, printable
from recovery.readers.base import ReadOptions
from recovery.readers.gathering import gathered
from recovery.readers.policy import read_policy_text
from recovery.services.accounts import COMMAND_LINE
from recovery.services.policy import apply_policy
from recovery.services.sweeping import catch_up


class Command(BaseCommand):
    help = "Draft or load the policy that runs are held to."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        apply = verbs.add_parser("apply", help="replace the workflows and destinations that a file names")
        apply.add_argument("file", metavar="FILE", type=Path)
        add_reading(verbs.add_parser("suggest", help="print a draft that lists what the runs in some files used"))

    def handle(self, *args: Any, **given: Any) -> None:
        {"apply": self.apply, "suggest": self.suggest}[given["verb"]](given)

    def suggest(self, given: dict[str, Any]) -> None:
        warnings: list[str] = []
        with gathered(given["paths"], ReadOptions(Policy(), timezone.now(), choices_in(given)), warnings) as spool:
            draft = draft_policy(spool.runs())
        for warning in warnings:
            print(printable(f"warning: {warning}"), file=sys.stderr)
        sys.stdout.buffer.write(draft.encode())  # TOML is UTF-8, whatever the locale is.

    def apply(self, given: dict[str, Any]) -> None:
        version = apply_policy(actor=COMMAND_LINE, text=read_policy_text(given["file"]), name=str(given["file"]))
        if version:
            print(f"Policy version {version.pk} is in force; {counted(catch_up(), 'run')} judged again.")
        else:
            print("That policy is already in force.")
