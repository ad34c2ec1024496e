"""`recovery-console doctor`: names what is misconfigured. It upgrades, fences and sends nothing."""

from argparse import ArgumentParser

from console.management import django_started
from recovery.management.report import counted, printable


def main(argv: list[str]) -> int:
    ArgumentParser(
        prog="recovery-console doctor",
        description="Say what is misconfigured. Run it on each machine, with the environment of its processes. "
        "Exits 1 if anything fails; warnings do not count.",
    ).parse_args(argv)
    with django_started():
        from console.doctor import machine, store  # Models can be imported only once Django has started.

        findings = [*machine.examine(), *store.examine()]
    for level, subject, words in findings:
        print(printable(f"{level:<5} {subject:<13} {words}"))
    failures, warnings = (sum(each.level == level for each in findings) for level in ("FAIL", "warn"))
    print(f"\n{counted(failures, 'failure')}, {counted(warnings, 'warning')}.")
    return int(failures > 0)
