from typing import Any

from django.core.management import BaseCommand

from recovery.management.report import counted, printable
from recovery.services.rebuilding import Failure, rebuild


class Command(BaseCommand):
    help = "Recompute the derived tables from the records. Exits 1 if it had to correct anything, or could not."

    def handle(self, *args: Any, **given: Any) -> None:
        runs = corrected = failed = 0
        for count, differences in rebuild():
            failures = sum(isinstance(each, Failure) for each in differences)
            runs, corrected, failed = (
                runs + count - failures,
                corrected + len(differences) - failures,
                failed + failures,
            )
            for difference in differences:
                print(printable(difference))
        found = f"{counted(corrected, 'difference')} corrected" if corrected else "no difference"
        print(f"{counted(runs, 'run')} rebuilt; {found}.")
        if failed:
            print(f"{counted(failed, 'run')} could not be rebuilt.")
        if corrected or failed:
            raise SystemExit(1)
