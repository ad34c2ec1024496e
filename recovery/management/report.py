"""The report that `check` and `runs` print."""

import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from recovery.domain.assessment import Assessment
from recovery.domain.report import run_report, run_warnings
from recovery.domain.values import JsonObject

MAX_REASONS = 5
MAX_QUIET_RUNS = 10


def print_report(assessments: Iterable[Assessment], warnings: list[str], *, as_json: bool) -> bool:
    """Print the runs, those that need a person first. True if any is blocked."""
    runs, warnings = [], list(warnings)
    for assessment in assessments:
        runs.append(run_report(assessment))
        warnings += run_warnings(assessment)
    runs.sort(key=lambda run: (not run["needs_a_person"], not _in_doubt(run), run["workflow"], run["run"]))
    if as_json:
        print(json.dumps({"runs": runs, "warnings": warnings}, indent=2))
    else:
        for warning in warnings:
            print(printable(f"warning: {warning}"), file=sys.stderr)
        for line in _lines(runs):
            print(printable(line))
    return any(run["verdict"] == "blocked" for run in runs)


def printable(text: str) -> str:
    """Users' text stays text: a control character in it must not steer the terminal or forge a line."""
    shown = "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
    encoding = sys.stdout.encoding or "utf-8"
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _in_doubt(run: JsonObject) -> bool:
    return any(action["outcome"] == "outcome_unknown" or action["flags"] for action in run["actions"])


def _lines(runs: list[JsonObject]) -> Iterator[str]:
    urgent = [run for run in runs if run["needs_a_person"]]
    quiet = runs[len(urgent) :]
    yield f"{counted(len(runs), 'run')}; {len(urgent) or 'none'} need{'s' * (len(urgent) < 2)} a person."
    for run in urgent:
        yield from ("", *_run_lines(run))
    if len(quiet) > MAX_QUIET_RUNS:
        states = Counter(_words(run["state"]) for run in quiet)
        yield from ("", "Nothing to do for " + ", ".join(f"{n:,} {state}" for state, n in states.most_common()) + ".")
    elif quiet:
        yield ""
        yield from (f"{run['workflow']} / {run['run']}: {_words(run['state'])}. {run['next_step']}" for run in quiet)


def _run_lines(run: JsonObject) -> Iterator[str]:
    yield f"{run['workflow']} / {run['run']}: {_words(run['state'])}, {run['verdict'].upper()}"
    for result in ("fail", "unknown", "deferred"):
        for name, check in run["checks"].items():
            if check["result"] == result and (result != "deferred" or run["verdict"] == "ready"):
                reasons = check["reasons"][:MAX_REASONS]
                if more := len(check["reasons"]) - len(reasons):
                    reasons.append(f"and {more:,} more")
                yield f"  {result:<9}{name:<13}{reasons[0]}"
                yield from (f"{'':<24}{reason}" for reason in reasons[1:])
    yield from (f"  note     {note}" for note in run["notes"])
    yield f"  Next: {run['next_step']}"


def _words(state: str) -> str:
    return state.replace("_", " ")
