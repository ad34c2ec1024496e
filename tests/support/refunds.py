"""A refund in doubt, and the example payment service to ask about it."""

from contextlib import contextmanager
from datetime import timedelta

from examples import payments
from tests.support.journals import interrupted, policy_text

STAMP = "5" * 32


@contextmanager
def paying(world, *, by_stamp=True):
    lines = payments.lookup_toml("refunds").splitlines(keepends=True)
    lookup = "".join(line for line in lines if by_stamp or not line.startswith(("by_stamp", "stamp")))
    with payments.serve(world.folder / "ledger.sqlite") as service:
        tool = 'destination = "payments"' + lookup
        world.policy(text=policy_text(tool=tool) + payments.destination_toml(service.url, settle="5m"))
        yield service
    assert world.differences() == []


def sent(world, run="order-1042", **fields):
    """Sent just now, by a worker that has since been killed."""
    journal = interrupted(run, start=world.now - timedelta(seconds=5)).dispatched(**fields)
    return journal.add("orchestrator.state", state="stopped")


def answers(world, run):
    return [record["answer"] for record in world.action(run).rulings_of("action.looked_up")]


def pay(service, amount=4900, stamp=STAMP):
    return payments.refund(service.url, "1042", amount, stamp)["id"]
