"""Protects an agent's tool calls with permits and receipts, so that an interrupted run can go on safely."""

from recovery_client import stamps
from recovery_client.calls import Call, Tool
from recovery_client.checkpoints import CheckpointFields, State
from recovery_client.console import Console
from recovery_client.context import check_send_by, current_call, current_run, stamp
from recovery_client.errors import (
    ApprovalPending,
    ConsoleError,
    Fenced,
    InDoubt,
    NotPermitted,
    NotSent,
    RecoveryError,
    Refusal,
    Rejected,
    ResultWithheld,
    RunExists,
    RunStopped,
    Skipped,
    Terminated,
    Unreachable,
    UsageError,
)
from recovery_client.grants import Answer, Credentials, Grant, Offer
from recovery_client.link import Approval
from recovery_client.runs import Run
from recovery_client.tools import tool_of
from recovery_client.values import digest, hash_file, to_json
from recovery_client.worker import Worker

__all__ = [
    "Answer",
    "Approval",
    "ApprovalPending",
    "Call",
    "CheckpointFields",
    "Console",
    "ConsoleError",
    "Credentials",
    "Fenced",
    "Grant",
    "InDoubt",
    "NotPermitted",
    "NotSent",
    "Offer",
    "RecoveryError",
    "Refusal",
    "Rejected",
    "ResultWithheld",
    "Run",
    "RunExists",
    "RunStopped",
    "Skipped",
    "State",
    "Terminated",
    "Tool",
    "Unreachable",
    "UsageError",
    "Worker",
    "check_send_by",
    "current_call",
    "current_run",
    "digest",
    "hash_file",
    "stamp",
    "stamps",
    "to_json",
    "tool_of",
]
