import gc
import sys
from typing import Any

from django.core.management import BaseCommand, CommandParser

from recovery.management.arguments import add_reading, choices_in
from recovery.management.progress import progress_bar
from recovery.management.report import counted, printable
from recovery.services.accounts import COMMAND_LINE
from recovery.services.imports import import_paths

EXIT_BAD_INPUT = 2
OBJECTS_BETWEEN_COLLECTIONS = 50_000


class Command(BaseCommand):
    help = "Store the runs in some files. Each file is stored whole or not at all; importing it again changes nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        add_reading(parser)

    def handle(self, *args: Any, **given: Any) -> None:
        # By default Python's collector takes a fifth of the time, going over objects that are still in use.
        gc.freeze()
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS, 1, 1)
        with progress_bar() as show:
            report = import_paths(actor=COMMAND_LINE, paths=given["paths"], choices=choices_in(given), progress=show)
        for warning in (*report.warnings, *(warning for file in report.files for warning in file.warnings)):
            print(printable(f"warning: {warning}"), file=sys.stderr)
        for file in report.files:
            if file.error:
                print(printable(f"recovery-console: {file.problem}"), file=sys.stderr)
            else:
                new = counted(file.new_records, "new record") if file.new_records else "nothing new"
                print(printable(f"{file.name}: {counted(file.run_count, 'run')}, {new}"))
        if any(file.error for file in report.files):
            raise SystemExit(EXIT_BAD_INPUT)
