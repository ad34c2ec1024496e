"""A destination that does not deduplicate. Its ledger has every request that reached it."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import ClassVar

import recovery_client
from recovery.destinations.base import Account, Kind
from recovery.destinations.errors import Unreadable
from recovery.destinations.plans import Plan
from recovery.domain.lookups import Check
from tests.simulation.scheduler import START

TIMEOUT_SECONDS = 4
SETTLE_SECONDS = 14


@dataclass(frozen=True)
class Request:
    """What a sender puts on the wire. Times are seconds since the history began."""

    action: str
    arguments: dict
    stamp: str
    run: str
    epoch: int
    owner: str
    permitted_at: float
    send_by: float
    sent_at: float
    landed_at: float | None = None
    receipt: str | None = None  # None if the bank refused it.

    @property
    def overdue(self):
        """Its sender froze after the permit."""
        return self.sent_at > self.send_by


class Bank:
    def __init__(self, world):
        self.world, self.ledger, self.on_the_way = world, [], 0

    def pay(self, request):
        """Keeps the promise that policy makes for it: nothing lands after the timeout and the settle time."""
        world, key = self.world, request.action
        if world.strikes("payment refused", 0.12, key):
            self.ledger.append(replace(request, landed_at=world.scheduler.now))
            raise recovery_client.Refusal("declined")
        if world.strikes("payment late", 0.2, key):
            self.on_the_way += 1
            world.later(TIMEOUT_SECONDS + SETTLE_SECONDS * world.random.uniform(0.4, 1), lambda: self._arrive(request))
        elif not world.strikes("payment lost", 0.15, key):
            receipt = self._land(request)
            if not world.strikes("payment's reply lost", 0.4 if request.overdue else 0.12, key):
                return {"id": receipt}
        world.pause(0.5, TIMEOUT_SECONDS)
        raise TimeoutError("timed out")

    def _arrive(self, request):
        self.on_the_way -= 1
        self._land(request)

    def _land(self, request):
        receipt = f"re_{len(self.ledger):04}"
        self.ledger.append(replace(request, landed_at=self.world.scheduler.now, receipt=receipt))
        self.world.note("paid", f"{request.action} {receipt} by {request.run} epoch {request.epoch}")
        return receipt

    def paid(self, action):
        return [each for each in self.ledger if each.receipt and each.action == action]

    def list_payments(self):
        world = self.world
        if world.strikes("look-up lost", 0.1):
            raise Unreadable("no answer", fault="unreachable")
        if world.strikes("Celery worker dies", 0.03):
            world.scheduler.kill(world.scheduler.process)
        shown = [_shown(each) for each in self.ledger if each.receipt]
        if world.strikes("look-up late", 0.15):
            world.pause(3, 25)
        return shown


def _shown(payment):
    time = START + timedelta(seconds=payment.landed_at)
    return {"id": payment.receipt, "stamp": payment.stamp, "time": time.isoformat(), **payment.arguments}


class BankKind(Kind):
    SETTINGS: ClassVar = {}
    bank = None  # The present history's.

    def plan(self, lookup):
        return Plan.parse_fixed(lookup, {}, {"id": "id", "stamp": "stamp", "time": "time"})

    def read(self, plan, question, access):
        access.pace()
        return replace(
            self.blank_reading(),
            hits=[plan.hit(payment, question) for payment in self.bank.list_payments()],
            by_stamp=plan.by_stamp(question),
            complete=True,
            authoritative=Check("checked", "the ledger itself was read"),
            control=self.account(access).control,
        )

    def account(self, access):
        return Account("the bank", Check("checked", "there is only one"))
