"""The journals that seven workers left behind, each stuck in its own way."""

import json
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from examples import payments
from recovery.domain.journal_format import OBSERVATIONS
from recovery.domain.times import format_time


class Journal:
    """Each record is dated `after` seconds from the last."""

    def __init__(self, workflow: str, run: str, *, version: str, owner: str, began: timedelta) -> None:
        self.workflow, self.run = workflow, run
        self.time, self.seq = datetime.now(UTC) - began, 0
        self.lines: list[str] = []
        self.add("run.started", workflow_version=version, owner=owner).add("heartbeat")

    def add(self, type: str, *, after: float = 1, **fields: Any) -> Self:
        self.time += timedelta(seconds=after)
        record = {"workflow": self.workflow, "run": self.run, "type": type, "at": format_time(self.time), **fields}
        if type not in OBSERVATIONS:
            self.seq += 1
            record["seq"] = self.seq
        self.lines.append(json.dumps(record) + "\n")
        return self

    def checkpoint(self, objective: str, *, done: list[str], next: str, needs: str, **fields: Any) -> Self:
        return self.add(
            "checkpoint",
            checkpoint=f"before-{next}",
            objective=objective,
            completed_steps=done,
            pending_steps=[{"step": next, "permissions": [needs]}],
            permissions=[needs],
            next_action={"step": next},
            expires_at=format_time(self.time + timedelta(days=7)),
            **{"evidence": [], **fields},
        )


def write_journals(folder: Path, payments_url: str) -> None:
    folder.mkdir(parents=True)
    journals = [
        never_arrived(),
        paid_another_amount(payments_url),
        approval_expired(),
        permission_revoked(),
        evidence_changed(),
        email_in_doubt(),
        ready_to_resume(),
    ]
    for journal in journals:
        (folder / f"{journal.run}.jsonl").write_text("".join(journal.lines))


def _planned_refund(order: str, item: str, cents: int, *, began: timedelta, **checkpoint: Any) -> Journal:
    journal = Journal("returns", f"return-{order}", version="3", owner="warehouse", began=began)
    journal.checkpoint(
        f"Refund {cents / 100:.2f} EUR for the {item} returned from order {order}",
        done=["match-parcel", "inspect"],
        next="refund",
        needs="payments.refund",
        decisions=[{"decision": "Refund in full", "reason": "Unused, and back within 30 days"}],
        **checkpoint,
    )
    arguments = {"order_id": order, "amount_cents": cents}
    return journal.add(
        "action.planned", action=f"refund:{order}", tool="issue_refund", arguments=arguments, step="refund"
    )


def _new_stamp() -> str:
    return f"rc-{secrets.token_hex(8)}"


def never_arrived() -> Journal:
    """The worker died as it was sending. The request had a stamp, so a look-up can prove that it is absent."""
    journal = _planned_refund("2087", "wool blanket", 7900, began=timedelta(minutes=26))
    return journal.add("action.dispatched", action="refund:2087", stamp=_new_stamp())


def paid_another_amount(payments_url: str) -> Journal:
    """The ledger has the stamp, but 94.00 where the journal says 49.00. Only a person can judge that."""
    stamp = _new_stamp()
    payments.refund(payments_url, "2093", 9400, stamp)
    journal = _planned_refund("2093", "desk lamp", 4900, began=timedelta(seconds=7))
    journal.add("action.dispatched", action="refund:2093", stamp=stamp)
    journal.add("action.uncertain", action="refund:2093", error="Connection reset by peer")
    return journal.add("run.stopped", reason="The refund's outcome is unknown")


def approval_expired() -> Journal:
    journal = _planned_refund("2051", "espresso machine", 64900, began=timedelta(hours=3, minutes=12))
    expires_at = format_time(journal.time + timedelta(hours=1))
    journal.add("approval.requested", approval="ap-2051", action="refund:2051", expires_at=expires_at)
    return journal.add("run.stopped", reason="Refunds above 500 EUR wait for an approver")


def ready_to_resume() -> Journal:
    evidence = [{"name": "order-2064", "source": "shop://orders/2064", "version": "5"}]
    journal = _planned_refund("2064", "pair of boots", 12900, began=timedelta(minutes=48), evidence=evidence)
    return journal.add("run.stopped", reason="The node was drained for an upgrade")


def permission_revoked() -> Journal:
    """Policy has since taken `bank.transfer` from this workflow."""
    journal = Journal("supplier-payouts", "invoice-7731", version="2", owner="finance", began=timedelta(hours=5))
    journal.checkpoint(
        "Pay Northfield Packaging's invoice 7731",
        done=["read-invoice", "match-delivery"],
        next="pay",
        needs="bank.transfer",
        decisions=[{"decision": "Pay today", "reason": "The 2% discount ends tomorrow"}],
    )
    arguments = {"invoice": "7731", "supplier": "Northfield Packaging", "amount_cents": 218540}
    journal.add("action.planned", action="pay:7731", tool="pay_invoice", arguments=arguments, step="pay")
    return journal.add("run.stopped", reason="The sandbox reached its time limit")


def _planned_report(subject: str, to: str, *, began: timedelta) -> Journal:
    journal = Journal("monthly-report", f"{subject}-report", version="3", owner="finance", began=began)
    journal.checkpoint(
        f"Send last month's {subject} report to {to}",
        done=["read-ledger", "draft"],
        next="send",
        needs="email.send",
        evidence=[{"name": f"{subject}-ledger", "source": f"erp://ledgers/{subject}", "version": "41"}],
        decisions=[{"decision": "Leave out transfers between shops", "reason": "The same basis as the month before"}],
    )
    arguments = {"to": to, "subject": f"Last month's {subject}"}
    return journal.add("action.planned", action=f"email:{subject}", tool="send_email", arguments=arguments, step="send")


def evidence_changed() -> Journal:
    journal = _planned_report("sales", "board@example.com", began=timedelta(hours=1, minutes=35))
    journal.add("run.stopped", reason="The model's provider was overloaded")
    return journal.add("fact.observed", after=40 * 60, name="sales-ledger", value="42")


def email_in_doubt() -> Journal:
    """Policy has no look-up for this tool, so there is nobody to ask."""
    journal = _planned_report("stock", "buyers@example.com", began=timedelta(minutes=14))
    return journal.add("action.dispatched", action="email:stock")
