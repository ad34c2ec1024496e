"""Journals for tests, written the way a worker would write them."""

import json
from datetime import UTC, datetime, timedelta

from recovery.domain.journal_format import OBSERVATIONS, parse_record
from recovery.domain.times import format_time

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
LATER = START + timedelta(minutes=30)  # The worker is long gone, and nothing has expired yet.
KEY = "refund:1042"
ARGUMENTS = {"order_id": "1042", "amount_cents": 4900}

POLICY = """
[workflows.refunds]
versions = ["3"]
permissions = ["orders.read", "payments.refund"]
{workflow}

[workflows.refunds.tools.read_order]
permission = "orders.read"
read_only = true

[workflows.refunds.tools.issue_refund]
permission = "payments.refund"
{tool}
"""


def policy_text(workflow="", tool=""):
    """The refunds policy, with more lines for the workflow's table and for the refund tool's."""
    return POLICY.format(workflow=workflow, tool=tool)


class Journal:
    """Each call adds a record one second after the last, and gives the journal back."""

    def __init__(self, run="order-1042", workflow="refunds", start=START):
        self.run, self.workflow, self.time = run, workflow, start
        self.epoch, self.seq, self.raw = 1, 0, []

    def add(self, type, **fields):
        self.time += timedelta(seconds=1)
        place = {}
        if type not in OBSERVATIONS and "seq" not in fields:
            self.seq += 1
            place = {"epoch": self.epoch, "seq": self.seq}
        envelope = {"workflow": self.workflow, "run": self.run, "type": type, "at": format_time(self.time)}
        self.raw.append({**envelope, **place, **fields})
        return self

    def wait(self, **duration):
        self.time += timedelta(**duration)
        return self

    def started(self, **fields):
        return self.add("run.started", **{"workflow_version": "3", "owner": "support", **fields}).add("heartbeat")

    def checkpoint(self, name="cp-1", **fields):
        seven = {
            "objective": "Refund order 1042",
            "completed_steps": ["read"],
            "pending_steps": [{"step": "refund", "permissions": ["payments.refund"]}],
            "evidence": [],
            "decisions": [],
            "permissions": ["orders.read", "payments.refund"],
            "next_action": {"step": "refund"},
            "expires_at": format_time(self.time + timedelta(days=1)),
        }
        return self.add("checkpoint", checkpoint=name, **{**seven, **fields})

    def resumed(self, checkpoint="cp-1"):
        self.epoch, self.seq = self.epoch + 1, 0
        return self.add("run.resumed", checkpoint=checkpoint, workflow_version="3")

    def planned(self, key=KEY, **fields):
        return self.add("action.planned", action=key, **{"tool": "issue_refund", "arguments": ARGUMENTS, **fields})

    def dispatched(self, key=KEY, **fields):
        return self.add("action.dispatched", action=key, **{"tool": "issue_refund", "arguments": ARGUMENTS, **fields})

    def completed(self, key=KEY, receipt="re_1", **fields):
        return self.add("action.completed", action=key, receipt=receipt, **fields)

    def approval(self, what, id="ap-1", key=KEY, **fields):
        by = {} if what == "requested" else {"by": "controller"}
        return self.add(f"approval.{what}", approval=id, action=key, **{**by, **fields})

    @property
    def records(self):
        return [parse_record(raw) for raw in self.raw]

    @property
    def text(self):
        return "".join(json.dumps(raw) + "\n" for raw in self.raw)


def interrupted(run="order-1042", **options):
    """A run that is ready to resume, if nothing more is added."""
    return Journal(run, **options).started().checkpoint()
