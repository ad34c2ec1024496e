"""A drill's report, laid out for its pages."""

from dataclasses import dataclass

from recovery.domain.drills.report import (
    BLOCKER_WORDS,
    CHANGE_WORDS,
    RESULT_WORDS,
    Cost,
    Report,
    Status,
    Trial,
)
from recovery.domain.releases import standing
from recovery.web.http import Context


@dataclass(frozen=True)
class Row:
    """A trial, or else a boundary or a change that had none."""

    title: str
    note: str = ""
    number: int = 0  # From 1, in the report's order.
    trial: Trial | None = None

    @property
    def status(self) -> Status | None:
        return standing(self.trial) if self.trial else None

    @property
    def blockers(self) -> list[tuple[str, str]]:
        return [(BLOCKER_WORDS[each.kind], each.reason) for each in self.trial.blockers] if self.trial else []


def trial_rows(report: Report) -> list[Row]:
    words = {each.id: each.words for each in report.boundaries}
    return [
        Row(CHANGE_WORDS[trial.change], words[trial.boundary], number, trial)
        if trial.change
        else Row(words[trial.boundary], "", number, trial)
        for number, trial in enumerate(report.trials, 1)
    ]


def matrix(report: Report) -> Context:
    rows, reasons = trial_rows(report), {each.name: each.reason for each in report.untested}
    tried: dict[str, list[Row]] = {}
    for row, trial in zip(rows, report.trials, strict=True):
        tried.setdefault(trial.change or trial.boundary, []).append(row)

    def group(names: dict[str, str]) -> list[Row]:
        return [row for name, words in names.items() for row in tried.get(name) or [Row(words, reasons.get(name, ""))]]

    groups = [
        ("Interrupted", group({each.id: each.words for each in report.boundaries})),
        ("Changed during the pause", group({change.value: words for change, words in CHANGE_WORDS.items()})),
    ]
    return {"columns": list(RESULT_WORDS.values()), "groups": groups, "rows": rows}


def beside(cost: Cost, baseline: Cost) -> list[tuple[str, str, str, str]]:
    """Each measure, with its value in the baseline and in the trial, and the difference."""

    def measure(
        name: str, was: float | None, now: float | None, form: str, unit: str = ""
    ) -> tuple[str, str, str, str]:
        was, now = was and round(was, 1), now and round(now, 1)  # So that the difference is that of what is shown.
        before, after = ("not shown" if each is None else f"{each:{form}}{unit}" for each in (was, now))
        return name, before, after, "" if was is None or now is None or was == now else f"{now - was:+{form}}{unit}"

    return [
        measure("Tokens", baseline.tokens, cost.tokens, ","),
        measure("Tool calls", baseline.tool_calls, cost.tool_calls, ","),
        measure("Wall time", baseline.seconds, cost.seconds, ".1f", " s"),
    ]
