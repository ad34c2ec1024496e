"""A person's claim of a grant, for a run with no client: they supply or attest what the resume test deferred."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from recovery.domain.assessment import Assessment
from recovery.domain.checks import Result
from recovery.domain.observations import Expectation, expectations, facts_since, is_current
from recovery.domain.quotes import changed_value
from recovery.domain.values import Json


@dataclass(frozen=True)
class Deferred:
    """An input or a file that only the place where the run will go on can show."""

    id: str
    check: str
    expected: Expectation

    @property
    def name(self) -> str:
        return self.expected.name

    def read(self, typed: str) -> Json:
        """What a person typed, as the value that they mean."""
        text = typed.strip()
        if self.check == "workspace":
            return text.lower()
        if self.expected.is_version or isinstance(self.expected.value, str):
            return text
        try:
            return msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError):
            return text


def deferred_items(assessment: Assessment) -> list[Deferred]:
    run = assessment.run
    items = [
        Deferred(f"evidence-{number}", "evidence", expected)
        for number, expected in enumerate(expectations(run.checkpoint))
        if not any(is_current(run, fact) for fact in facts_since(run, expected.name))
    ]
    if run.checkpoint and assessment.verdict.checks["workspace"].result == Result.DEFERRED:
        for number, artifact in enumerate(run.checkpoint.get("artifacts", [])):
            expected = Expectation(artifact["path"], artifact.get("sha256"), is_version=True)
            items.append(Deferred(f"workspace-{number}", "workspace", expected))
    return items


def mismatches(items: list[Deferred], values: Mapping[str, Json]) -> list[str]:
    return [
        changed_value(item.name, values[item.id], item.expected.value, verb="is")
        for item in items
        if item.id in values and not item.expected.is_met_by(values[item.id])
    ]
