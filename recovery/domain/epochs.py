"""An epoch: one worker's hold on a run, and which of its records are on hand."""

from bisect import bisect_right
from datetime import datetime

import msgspec


class Epoch(msgspec.Struct, omit_defaults=True):
    spans: list[tuple[int, int]] = []  # The `seq` values seen, as sorted ranges, so its size follows the gaps.
    resumed_at: datetime | None = None
    version: str | None = None
    last_sign: datetime | None = None
    has_heartbeat: bool = False
    stopped_at: datetime | None = None
    live: bool = False
    held: bool = False  # The console opened it, for one process.

    @property
    def last_seq(self) -> int:
        return self.spans[-1][1] if self.spans else 0

    def fill(self, seq: int) -> bool:
        """Note a position. False if another record already holds it."""
        after = bisect_right(self.spans, seq, key=lambda span: span[0])
        start, first, last = after, seq, seq
        if after and self.spans[after - 1][1] >= seq:
            return False
        if after and self.spans[after - 1][1] == seq - 1:
            start, first = after - 1, self.spans[after - 1][0]
        if after < len(self.spans) and self.spans[after][0] == seq + 1:
            last, after = self.spans[after][1], after + 1
        self.spans[start:after] = [(first, last)]
        return True


def gaps(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The numbers from 1 that sorted ranges leave out."""
    ends = [0, *(last for _, last in spans)]
    return [(end + 1, first - 1) for end, (first, _) in zip(ends, spans, strict=False) if first > end + 1]
