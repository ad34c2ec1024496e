"""What the client raises, and what a tool raises to say that nothing happened."""

from typing import Any


class RecoveryError(Exception):
    """The base of every error after which a run may go on."""


class UsageError(RecoveryError):
    """The client was set up or called wrongly."""


class ConsoleError(RecoveryError):
    """The console answered with an error that a retry would not cure."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, code, detail)
        self.status, self.code, self.detail = status, code, detail

    def __str__(self) -> str:
        return f"the console answered {self.status} {self.code}: {self.detail}"


class RunExists(RecoveryError):
    """Another process began this run, so this one may only take it up under a grant."""


class NotPermitted(RecoveryError):
    """This call was not made. `code` says why, such as `permission` or `arguments_changed`."""

    def __init__(self, action: str, code: str, reason: str) -> None:
        super().__init__(action, code, reason)
        self.action, self.code, self.reason = action, code, reason

    def __str__(self) -> str:
        return f"{self.action} was not sent ({self.code}): {self.reason}"


class Skipped(NotPermitted):
    """A person chose to go on without this action."""


class Rejected(NotPermitted):
    """An approver denied this action."""


class ResultWithheld(RecoveryError):
    """The action is done, but its result was masked or could not be kept. `receipt` may be masked in part too."""

    def __init__(self, action: str, receipt: Any) -> None:
        super().__init__(action, receipt)
        self.action, self.receipt = action, receipt

    def __str__(self) -> str:
        return f"{self.action} was done earlier and must not be repeated, but its whole result was not kept"


class Refusal(Exception):
    """A tool raises this when the destination, or its own validation, definitely refused, so that nothing happened."""


class NotSent(Exception):
    """A tool raises this when it gave up before its request left."""


class RunStopped(BaseException):
    """The run cannot go on in this process. Not an `Exception`, so no framework turns it into a tool's error text."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code, self.reason = code, reason

    def __str__(self) -> str:
        return f"{self.reason} ({self.code})"


class Fenced(RunStopped):
    """The run was stopped, ended or given to another worker."""


class InDoubt(RunStopped):
    """An earlier attempt may have had its effect, so the action can be neither repeated nor left out."""


class ApprovalPending(RunStopped):
    """No approver answered within the time that this process would wait."""


class Unreachable(RunStopped):
    """The console gave no answer within the client's patience."""


class Terminated(RunStopped):
    """The process was told to end."""
