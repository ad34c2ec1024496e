"""What the refund agents of the three frameworks share: the model's script, the payment, and the command line."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import recovery_client
from examples import payments
from examples.live_agent import issue_credentials
from recovery_client import Credentials, Offer
from recovery_client.checkpoints import CheckpointFields

VERSION = "3"
PERMISSION = "payments.refund"
KEYS = {"issue_refund": "refund:{order_id}"}
USUAL_CENTS = 4900
TOKENS_PER_TURN = 100


def next_move(request: str, result: str | None) -> dict[str, Any] | str:
    """Stands in for a model. It gives the refund's arguments, and once that has a result, its answer."""
    if result is not None:
        return f"The refund came back as: {result}"
    words = request.split()
    return {"order_id": words[-1], "amount_cents": int(words[1])}


class Clerk:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self._key = options, ""

    def issue_refund(self, order_id: str, amount_cents: int) -> payments.Refund:
        """Pay the customer back."""
        refund = payments.refund(self.options.payments, order_id, amount_cents, recovery_client.stamp(), key=self._key)
        if self.options.kill_after_paying:
            os.kill(os.getpid(), signal.SIGKILL)
        return refund

    def task(self, run: str) -> tuple[str, CheckpointFields]:
        """The request for the model, and the evidence that it rests on."""
        order, orders = run.split("-")[1], self._orders()
        cents = orders[f"order-{order}"] if orders else USUAL_CENTS
        evidence = {f"order-{order}": cents} if orders else {}
        return f"Refund {cents} cents of order {order}", {"objective": f"Refund order {order}", "evidence": evidence}

    def _orders(self) -> dict[str, int]:
        return dict(json.loads(self.options.orders.read_text())) if self.options.orders else {}

    def sign_in(self) -> None:
        self._key = payments.new_key(self.options.payments)

    def credentials(self, offer: Offer) -> Credentials:
        """A key is made afresh for each grant, and only if today's policy allows one."""
        self._key = ""
        if PERMISSION in offer.permissions:
            self.sign_in()
        return issue_credentials(offer)

    def facts(self, offer: Offer) -> dict[str, int]:
        return {name: cents for name, cents in self._orders().items() if name in offer.fact_names}

    def accept(self, run: recovery_client.Run, _: object) -> None:
        """The script's answer needs no review, and rests on the order as this run read it."""
        run.output_accepted(inputs=run.carried["evidence"])

    def serve(
        self, start: Callable[[str], object], resume: Callable[[Any], object], worker: Callable[..., Any]
    ) -> None:
        """`start` takes a run's name and `resume` a grant. Each gives the model's answer."""

        def go_on(grant: recovery_client.Grant) -> None:
            # A saved conversation rests on the order as it was read, so only a new run may take it as it is now.
            print(start(grant.run) if grant.kind == "new_run" else resume(grant), flush=True)

        try:
            if self.options.verb == "start":
                self.sign_in()
                print(start(f"order-{self.options.order}"), flush=True)
            else:
                worker(resume=go_on, credentials=self.credentials, facts=self.facts).serve(grants=self.options.grants)
        except (recovery_client.RecoveryError, recovery_client.RunStopped) as error:
            sys.exit(f"{type(error).__name__}: {error}")
        order = self.options.order
        print(f"Refunds of order {order}:", len(payments.list_refunds(self.options.payments, order_id=order)))


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("verb", choices=["start", "work"], help="refund one order, or finish the runs that are resumed")
    add("order", nargs="?", type=int, default=1042)
    add("--payments", required=True, metavar="URL", help="what `python -m examples.payments` prints")
    add("--workflow", default="refunds")
    add("--orders", type=Path, metavar="FILE", help='the cents to refund, as JSON like {"order-1042": 4900}')
    add("--approval", action="store_true", help="the agent pauses for an approver before it refunds")
    add("--kill-after-paying", action="store_true")
    add("--grants", type=int, help="end `work` after this many")
    return parser
