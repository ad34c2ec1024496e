"""The two ways in which the console says no."""


class BadInput(ValueError):
    """A file, record or form that cannot be read. Its text names the place and the cause."""

    def __init__(self, cause: str, *, file: str | None = None, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file
        self.line = line

    def at(self, *, file: str | None = None, line: int | None = None) -> "BadInput":
        """The same error, with whatever it did not yet know about its place."""
        return BadInput(self.cause, file=self.file or file, line=self.line or line)

    def __str__(self) -> str:
        place = ", ".join(part for part in (self.file, self.line and f"line {self.line}") if part)
        return f"{place}: {self.cause}" if place else self.cause


class Refused(Exception):
    """A request that a rule forbids. `code` is stable for programs; the text is for people."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code
        self.reason = reason
