"""A drill's report as text, and as JUnit XML."""

from collections.abc import Iterator
from xml.etree import ElementTree

from recovery.domain.drills.report import BLOCKER_WORDS, STATUS_WORDS, Cost, Report, Status, Trial
from recovery.readers.text import printable

_HEADINGS = ("", "state", "authority", "effects", "output", "tokens", "calls", "time", "repeated")


def as_text(report: Report) -> str:
    return "\n".join(map(printable, _lines(report)))


def _lines(report: Report) -> Iterator[str]:
    rows: list[tuple[str, ...]] = [_HEADINGS, ("baseline", "", "", "", "", *_cost(report.baseline.cost), "")]
    for trial in report.trials:
        results = (STATUS_WORDS[result.status].replace("fail", "FAIL") for _, result in trial.results.named())
        rows.append((trial.change or trial.boundary, *results, *_cost(trial.cost), ", ".join(trial.repeated)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield ""
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    for trial in report.trials:
        if trial.status != Status.PASS:
            yield from ("", f"{trial.name}:")
            yield from (f"  {line}" for line in _troubles(trial))
    if report.untested:
        yield from ("", "Not tested:")
    for reason in dict.fromkeys(each.reason for each in report.untested):
        yield f"  {', '.join(each.name for each in report.untested if each.reason == reason)}: {reason}"
    if blockers := dict.fromkeys(blocker.kind for _, blocker in report.blockers):
        yield from ("", "Release blockers:")
    for kind in blockers:
        trials = dict.fromkeys(trial.change or trial.boundary for trial, each in report.blockers if each.kind == kind)
        yield f"  {BLOCKER_WORDS[kind]}: {', '.join(trials)}"
    counts = [(sum(trial.status == status for trial in report.trials), status) for status in Status]
    told = ", ".join(f"{count} {STATUS_WORDS[status]}" for count, status in counts if count)
    word = STATUS_WORDS[report.status].upper()
    yield from ("", f"{word}: {report.workflow} version {report.version}. Trials: {told}. {report.seconds:.0f}s.")


def _cost(cost: Cost) -> tuple[str, str, str]:
    return "not shown" if cost.tokens is None else str(cost.tokens), str(cost.tool_calls), f"{cost.seconds:.1f}s"


def _troubles(trial: Trial) -> Iterator[str]:
    for name, result in trial.results.named():
        if result.status != Status.PASS:
            yield f"{name}, {STATUS_WORDS[result.status]}: {result.evidence[0]}"
    for blocker in trial.blockers:
        yield f"Blocker. {BLOCKER_WORDS[blocker.kind]}: {blocker.reason}"


def as_junit(report: Report) -> bytes:
    """A case for each result of each trial. What was not shown or not tested is skipped, never passed."""
    suite = ElementTree.Element("testsuite", name=_suite(report.workflow), time=f"{report.seconds:.2f}")
    for trial in report.trials:
        for name, result in trial.results.named():
            case = _case(suite, f"{report.workflow}.{trial.name}", name, trial.cost.seconds / 4)
            blockers = [BLOCKER_WORDS[each.kind] for each in trial.blockers if each.reason in result.evidence]
            if result.status != Status.PASS:
                message = ": ".join([*dict.fromkeys(blockers), result.evidence[0]])
                _add(case, "failure" if result.status == Status.FAIL else "skipped", message)
            ElementTree.SubElement(case, "system-out").text = "\n".join(map(printable, result.evidence))
    for each in report.untested:
        _add(_case(suite, f"{report.workflow}.{each.name}", "Not tested"), "skipped", each.reason)
    return _document(suite)


def junit_error(name: str, message: str) -> bytes:
    suite = ElementTree.Element("testsuite", name=_suite(name))
    _add(_case(suite, name, "Drill"), "error", message)
    return _document(suite)


def _suite(name: str) -> str:
    return printable(f"drill {name}")


def _case(suite: ElementTree.Element, group: str, name: str, seconds: float = 0) -> ElementTree.Element:
    return ElementTree.SubElement(suite, "testcase", classname=printable(group), name=name, time=f"{seconds:.2f}")


def _add(case: ElementTree.Element, tag: str, message: str) -> None:
    ElementTree.SubElement(case, tag, message=printable(message))


def _document(suite: ElementTree.Element) -> bytes:
    for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(count, str(len(suite.findall(f".//{tag}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document
