"""What a person types for the log. It is kept for good, so it is bounded and masked first."""

from recovery.audit.entries import portable_text
from recovery.domain.errors import BadInput
from recovery.domain.policy import WorkflowPolicy
from recovery.readers.redaction import mask_text

MAX_REASON_LENGTH = 2000


def require_reason(text: str) -> None:
    if not text.strip():
        raise BadInput("give a reason: the log keeps it for whoever asks why")


def kept_reason(text: str, rules: WorkflowPolicy | None = None) -> str:
    require_reason(text)
    return kept_text(text, "reason", rules)


def kept_text(text: str, what: str, rules: WorkflowPolicy | None = None) -> str:
    if len(text) > MAX_REASON_LENGTH:
        raise BadInput(f"the {what} is longer than the limit of {MAX_REASON_LENGTH} characters")
    return mask_text(portable_text(text.replace("\0", "").strip()), rules)
