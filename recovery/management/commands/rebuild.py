from typing import Any

from django.core.management import BaseCommand

from recovery.management.report import counted, printable
from recovery.services.sweeping import rebuild


class Command(BaseCommand):
    help = "Recompute the derived tables from the records. Exits 1 if it had to correct anything."

    def handle(self, *args: Any, **given: Any) -> None:
        runs = corrected = 0
        for count, differences in rebuild():
            runs, corrected = runs + count, corrected + len(differences)
            for difference in differences:
                print(printable(difference))
        found = f"{counted(corrected, 'difference')} corrected" if corrected else "no difference"
        print(f"{counted(runs, 'run')} rebuilt; {found}.")
        if corrected:
            raise SystemExit(1)
