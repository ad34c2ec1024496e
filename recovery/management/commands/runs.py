from typing import Any

from django.core.management import BaseCommand, CommandParser
from django.utils import timezone

from recovery.management.arguments import add_reporting
from recovery.management.report import print_report
from recovery.selectors.runs import assess_all


class Command(BaseCommand):
    help = "Report on the stored runs, as `check` does on files."

    def add_arguments(self, parser: CommandParser) -> None:
        add_reporting(parser)

    def handle(self, *args: Any, **given: Any) -> None:
        print_report(assess_all(given["at"] or timezone.now()), [], as_json=given["json"])
