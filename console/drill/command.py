"""The `drill` command's arguments, output and exit status."""

import tempfile
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from console.drill import printing
from console.drill.drilling import TOKEN_VARIABLE, Drill, opened, progress
from console.drill.processes import interrupted_by_stop_signals
from recovery.domain.drills.plans import Choice, Plan
from recovery.domain.drills.report import CHANGE_WORDS, Status
from recovery.domain.errors import BadInput, Refused
from recovery.readers.drill_files import read_drill_file
from recovery.readers.redaction import mask_text
from recovery.readers.text import printable

EXIT = {Status.PASS: 0, Status.FAIL: 1, Status.NOT_SHOWN: 3}

EPILOG = """\
exit status:
  0  every trial passed
  1  a release blocker, or another failed result
  2  a broken drill file, a failing baseline, or a console that cannot be used
  3  nothing failed, but something was not shown
"""


def main(argv: list[str]) -> int:
    given = _parse(argv)
    _write(given.junit, printing.junit_error(given.file.name, "the drill did not finish"))
    try:
        plan = _chosen(read_drill_file(given.file), given)
        with (
            interrupted_by_stop_signals(),
            _folder(given.keep) as folder,
            opened(plan, given.file.absolute().parent, folder, given.console) as drill,
        ):
            return _list(drill) if given.list else _drill(drill, given)
    except (BadInput, Refused) as error:
        message = mask_text(str(error))
        _write(given.junit, printing.junit_error(given.file.name, message))
        raise BadInput(message) from None


def _parse(argv: list[str]) -> Namespace:
    parser = ArgumentParser(
        prog="recovery-console drill",
        description="Interrupt a workflow at each of its boundaries, recover it, and judge what happened.",
        epilog=EPILOG,
        formatter_class=RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("file", metavar="FILE.toml", type=Path, help="names the workflow and its commands, which are run")
    add("--json", action="store_true", help="print the whole report as JSON")
    add("--junit", metavar="FILE", type=Path, help="also write it as JUnit XML")
    add("--list", action="store_true", help="run only the baseline, and list the trials that would follow")
    add("--only", metavar="NAME", action="append", help="a boundary, a kind of boundary or a change; may be repeated")
    add("--skip", metavar="NAME", action="append", default=[], help="leave one out; `*` is a wildcard in both")
    add("--console", metavar="URL", help=f"use a running console, with the token in {TOKEN_VARIABLE}")
    add("--keep", metavar="FOLDER", type=Path, help="keep the sandboxes, stores and logs in this new folder")
    given = parser.parse_args(argv)
    if given.list and (given.json or given.junit):
        parser.error("--list makes no report for --json or --junit")
    if given.junit and given.junit.resolve() == given.file.resolve():
        parser.error("--junit would overwrite the drill file")
    return given


def _chosen(plan: Plan, given: Namespace) -> Plan:
    if not (plan.policy or given.console):
        raise BadInput("`policy` is missing: a throwaway console needs a policy file", file=str(given.file))
    choice = Choice(boundaries=given.only, changes=given.only) if given.only else plan.choice
    return replace(plan, choice=replace(choice, skip=[*(choice.skip or ()), *given.skip]))


def _drill(drill: Drill, given: Namespace) -> int:
    report = drill.run()
    print(msgspec.json.format(msgspec.json.encode(report)).decode() if given.json else printing.as_text(report))
    _write(given.junit, printing.as_junit(report))
    drill.desk.report(report)
    if given.console:
        progress(f"The report is at {drill.desk.page}")
    return EXIT[report.status]


def _list(drill: Drill) -> int:
    drill.trials.baseline()
    tasks, untested = drill.possible()
    rows = [(each.name, CHANGE_WORDS[each.change] if each.change else each.stop.boundary.words) for each in tasks]
    rows += [(each.name, f"not tested: {each.reason}") for each in untested]
    width = max(len(name) for name, _ in rows)
    print("\n".join(printable(f"{name:<{width}}  {words}") for name, words in rows))
    return 0


@contextmanager
def _folder(keep: Path | None) -> Iterator[Path]:
    if not keep:
        with tempfile.TemporaryDirectory(prefix="drill-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
        return
    try:
        keep.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(keep.iterdir()):
            raise BadInput("--keep needs a new or empty folder", file=str(keep))
    except OSError as error:
        raise BadInput(f"cannot be made: {error.strerror}", file=str(keep)) from None
    yield keep.absolute()


def _write(path: Path | None, content: bytes) -> None:
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise BadInput(f"cannot be written: {error.strerror}", file=str(path)) from None
