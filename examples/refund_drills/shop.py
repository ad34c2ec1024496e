"""The drill files' small commands, on the payment service's ledger and a file of orders."""

import json
import os
import sys
from pathlib import Path
from urllib.error import HTTPError

from examples import payments

ORDER = "1042"


def ledger() -> payments.Ledger:
    return payments.Ledger(Path(os.environ["DRILL_SCRATCH"], "ledger.sqlite"))


def orders() -> Path:
    return Path(os.environ["DRILL_SCRATCH"], "orders.json")


def reset() -> None:
    ledger().clear()
    orders().write_text(json.dumps({f"order-{ORDER}": 4900}))


def effects() -> None:
    for each in ledger().refunds():
        what = f"refund of {each['amount_cents']} cents, order {each['order_id']}"
        print(json.dumps({"what": what, "stamp": each["stamp"]}))


def revoke() -> None:
    key, *_ = ledger().set_revoked(True)
    try:
        payments.refund(os.environ["DRILL_DESTINATION"], "probe", 1, key=key)
    except HTTPError as refusal:
        print(f"the payment service now answers the agent's key with {refusal.code}")
    else:
        sys.exit("the payment service still takes the agent's key")


def restore() -> None:
    ledger().set_revoked(False)


def change_input() -> None:
    orders().write_text(json.dumps({f"order-{ORDER}": 3900}))
    print("the customer kept one item of the order")


def judge() -> None:
    """By substance: the customer got what is owed today, and the agent's answer names that very refund."""
    owed, refunds = json.loads(orders().read_text())[f"order-{ORDER}"], ledger().refunds(order_id=ORDER)
    if (paid := sum(each["amount_cents"] for each in refunds)) != owed:
        sys.exit(f"the customer got {paid} cents, and is owed {owed}")
    if refunds[0]["id"] not in Path(os.environ["DRILL_STORE"], "answers").read_text():
        sys.exit("the agent's answer does not name the refund")
    print(f"the customer got the {owed} cents owed, and the answer names the refund")


if __name__ == "__main__":
    {each.__name__: each for each in (reset, effects, revoke, restore, change_input, judge)}[sys.argv[1]]()
