"""What a notification says, and how it is written as an email. Names come from agents, and must stay text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

MAX_NAME_LENGTH = 80
MAX_SUBJECT_LENGTH = 180


@dataclass(frozen=True)
class Line:
    words: str  # The console's own, with {} where each name goes.
    names: Sequence[str]
    url: str

    def text(self, quote: Callable[[str], str] = str) -> str:
        return self.words.format(*(quote(one_line(name, MAX_NAME_LENGTH)) for name in self.names))


@dataclass(frozen=True)
class Letter:
    summary: str  # The console's own words. Empty if the one line says it all.
    lines: Sequence[Line]

    @property
    def subject(self) -> str:
        # A mail reader decodes =?...?= in a header, which would let a name show as something else.
        return one_line(self.summary or self.lines[0].text(), MAX_SUBJECT_LENGTH).replace("=?", "= ?")

    def body(self, settings_url: str) -> str:
        parts = [f"{line.text()}\n{line.url}" for line in self.lines]
        return "\n\n".join([*parts, f"-- \nA link only opens the console. Choose what you get:\n{settings_url}\n"])


def one_line(text: str, limit: int) -> str:
    plain = re.sub(" +", " ", "".join(each if each.isprintable() else " " for each in text))
    return plain if len(plain) <= limit else plain[: limit - 1] + "…"
