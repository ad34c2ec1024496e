"""The two ways in which a look-up ends without a reading."""

from recovery.domain.lookups import Fault


class Unreadable(Exception):
    """The destination could not be read this time. The text is shown to people."""

    def __init__(self, reason: str, *, fault: Fault = "", retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.fault: Fault = fault
        self.retry_after = retry_after


class Unaskable(Exception):
    """This action lacks something that the search needs, so asking again will not help."""
