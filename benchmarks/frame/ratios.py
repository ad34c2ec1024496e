"""A measured ratio, its target, and the table of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Ratio:
    """`measured` over `baseline`, both in `unit`. Give `at_most`, `at_least` or both."""

    what: str
    measured: float
    baseline: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def __post_init__(self) -> None:
        if self.at_most is None and self.at_least is None:
            raise ValueError(f"{self.what} has no target")

    @property
    def value(self) -> float:
        return self.measured / self.baseline

    @property
    def met(self) -> bool:
        return (self.at_most is None or self.value <= self.at_most) and self.value >= (self.at_least or 0)

    @property
    def target(self) -> str:
        bounds = ((">=", self.at_least), ("<=", self.at_most))
        return ", ".join(f"{sign} {bound:g}" for sign, bound in bounds if bound is not None)


def table(ratios: Sequence[Ratio]) -> Iterator[str]:
    rows = [("", "measured", "baseline", "ratio", "target", "")]
    for ratio in ratios:
        measured, baseline = (f"{figure:,.2f} {ratio.unit}" for figure in (ratio.measured, ratio.baseline))
        verdict = "met" if ratio.met else "MISSED"
        rows.append((ratio.what, measured, baseline, f"{ratio.value:.2f}", ratio.target, verdict))
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for what, *cells in rows:
        yield "  ".join([what.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
