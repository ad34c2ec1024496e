"""A thousand runs of five workflows. Most are completed, and about one in fifty needs a person."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from recovery.domain.times import format_time
from tests.support.journals import Journal

RUNS = 1000
MARK = 7_777_000  # Begins every order number. Each copy of these runs gets the next.
WORKFLOWS = ("refunds", "refunds", "returns", "refunds", "chargebacks", "returns", "goodwill")
RARE_WORKFLOW = "recalls"

# How every 37th run ends, for as long as this lasts. The rest are completed.
TROUBLES = ("doubt", "ready", "waiting", "lapsed", "version", "proposed") * 3 + ("doubt", "ready", "waiting", "lapsed")

_WORKFLOW = """
[workflows.{name}]
versions = ["3"]
permissions = ["orders.read", "payments.refund"]

[workflows.{name}.tools.issue_refund]
title = "Refund of {{amount_cents:cents}} EUR, order {{order_id}}"
permission = "payments.refund"
destination = "shop"
lookup = {{ table = "refunds", id = "id", stamp = "stamp", match = {{ order_id = "order_id" }} }}
"""


def policy(shop: Path) -> str:
    workflows = (_WORKFLOW.format(name=name) for name in sorted({*WORKFLOWS, RARE_WORKFLOW}))
    return "".join(workflows) + f'\n[destinations.shop]\nkind = "sql"\nurl = "sqlite:///{shop}"\n'


def troubled(trouble: str) -> list[int]:
    return [37 * place for place, each in enumerate(TROUBLES) if each == trouble]


def order_id(number: int, copy: int = 0) -> str:
    return f"{MARK + copy}{number:03}"


def journals(now: datetime) -> Iterator[Journal]:
    troubles = {number: trouble for trouble in TROUBLES for number in troubled(trouble)}
    for number in range(RUNS):
        workflow = RARE_WORKFLOW if number % 333 == 111 else WORKFLOWS[number // 2 % len(WORKFLOWS)]
        yield _journal(workflow, number, troubles.get(number), now - timedelta(minutes=20 * (RUNS + 10 - number)))


def _journal(workflow: str, number: int, trouble: str | None, start: datetime) -> Journal:
    order, far_off = order_id(number), format_time(start + timedelta(days=60))
    key, arguments = f"refund:{order}", {"order_id": order, "amount_cents": 1900 + number % 50 * 100}
    journal = Journal(f"order-{order}", workflow, start)
    journal.add("run.started", workflow_version="2" if trouble == "version" else "3", owner="support")
    journal.checkpoint(objective=f"Refund order {order}", expires_at=far_off)
    if trouble in (None, "doubt", "proposed"):
        journal.dispatched(key, arguments=arguments, stamp=f"rc-{order}", step="refund")
    else:
        journal.planned(key, arguments=arguments, step="refund")
    if trouble in ("waiting", "lapsed"):
        until = far_off if trouble == "waiting" else format_time(start + timedelta(hours=1))
        journal.approval("requested", key=key, expires_at=until)
    if trouble:
        journal.add("run.stopped", reason="The node was drained")
    else:
        journal.completed(key, receipt=f"re_{order}").add("run.completed")
    return journal
