from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandParser

from recovery.management.report import counted
from recovery.readers.policy import read_policy_text
from recovery.services.accounts import COMMAND_LINE
from recovery.services.policy import apply_policy
from recovery.services.sweeping import catch_up


class Command(BaseCommand):
    help = "Load the policy that runs are held to."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        apply = verbs.add_parser("apply", help="replace the workflows and destinations that a file names")
        apply.add_argument("file", metavar="FILE", type=Path)

    def handle(self, *args: Any, **given: Any) -> None:
        version = apply_policy(actor=COMMAND_LINE, text=read_policy_text(given["file"]), name=str(given["file"]))
        if version:
            print(f"Policy version {version.pk} is in force; {counted(catch_up(), 'run')} judged again.")
        else:
            print("That policy is already in force.")
