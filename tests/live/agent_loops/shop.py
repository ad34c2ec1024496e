"""What the two frameworks' test agents have in common: a script, traps, and the ways to be run."""

import asyncio
import logging
import os
import runpy
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import recovery_client
from examples import payments

PAY = ("pay-1", "issue_refund", {"amount_cents": 4900})


@dataclass
class BaseShop:
    folder: Path
    order: str = "1042"
    turns: tuple = ((PAY,),)  # The model plays the first turn that has no result yet.
    shape: str = "single"
    gated: bool = False
    kill_at: str = ""
    hold_at: str = ""
    fail_at: str = ""
    approval_wait: float = 60
    journal: bool = False
    grants: int = 1
    words: tuple = ()

    def reach(self, point):
        if point == self.kill_at:
            os.kill(os.getpid(), signal.SIGKILL)
        if point == self.fail_at:
            raise ConnectionResetError("the line went dead")
        if point == self.hold_at:
            print(f"holding at {point}")
            while not (self.folder / "go").exists():
                time.sleep(0.02)

    def next_turn(self, order, heard, turns=None):
        """`heard` has the results so far, by call id."""
        for call_id, result in heard.items():
            print(f"{order} heard {call_id}: {result}")
        turn = next((turn for turn in turns or self.turns if turn[0][0] not in heard), ())
        self.reach("after-receipt" if heard else "asking")
        return [(call_id, tool, {"order_id": order} | arguments) for call_id, tool, arguments in turn]

    def pay(self, order_id, amount_cents):
        if amount_cents <= 0:
            raise recovery_client.Refusal("the amount must be above zero")
        self.reach("after-permit")
        stamp = recovery_client.stamp() if recovery_client.current_call() else None
        refund = payments.refund(os.environ["PAYMENTS_URL"], order_id, amount_cents, stamp)
        self.reach("after-effect")
        return refund

    def act(self, verb):
        logging.basicConfig(format="%(message)s")
        if verb == "example":
            sys.argv = [self.example, *map(str, self.words)]
            runpy.run_module(self.example, run_name="__main__")
        elif verb == "unprotected":
            asyncio.run(self.unprotected())
        else:
            try:
                getattr(self, verb)(self._recovery())
            except (recovery_client.RunStopped, recovery_client.RecoveryError) as error:
                sys.exit(f"{type(error).__name__}: {error}")

    def _recovery(self):
        self._trap(recovery_client.Run, "acall", "before-permit")
        self._trap(recovery_client.Run, "acheckpoint", "between-saves")
        journal = self.folder / "journal.jsonl" if self.journal else None
        self.console = recovery_client.Console(journal=journal, approval_wait=self.approval_wait)
        keys = {"issue_refund": "refund:{order_id}"}
        return self.recovery(os.environ["WORKFLOW"], version="3", keys=keys, permissions=["payments.refund"])

    def _trap(self, kind, name, point):
        method = getattr(kind, name)

        async def trapped(*args, **kwargs):
            self.reach(point)
            return await method(*args, **kwargs)

        setattr(kind, name, trapped)

    def start(self, recovery):
        asyncio.run(recovery.run(f"order-{self.order}", self.order))

    def work(self, recovery):
        credentials = lambda offer: recovery_client.Credentials(offer.permissions)  # noqa: E731
        recovery.worker(credentials=credentials, poll_every=0.1, concurrency=self.grants).serve(grants=self.grants)

    def apply(self, recovery):
        asyncio.run(recovery.apply(self.folder / "decision.json"))
