"""The policy of a history, which an admin keeps changing."""

from dataclasses import dataclass, replace

from tests.simulation.agents import PERMISSION
from tests.simulation.bank import SETTLE_SECONDS, TIMEOUT_SECONDS
from tests.simulation.world import WORKFLOW


@dataclass(frozen=True)
class Rules:
    approval: bool
    approval_seconds: int
    resume: str
    looks_up: bool
    permitted: bool = True
    disabled: bool = False

    @classmethod
    def draw(cls, random):
        resume = random.choice(["manual", "after_approval", "when_ready", "when_ready"])
        return cls(random.random() < 0.4, random.choice([3, 8, 60]), resume, random.random() < 0.8)

    @property
    def forbids(self):
        return self.disabled or not self.permitted

    def changed(self, random):
        if self.forbids:
            return replace(self, permitted=True, disabled=False)
        changes = [
            {"approval": not self.approval},
            {"approval": not self.approval},
            {"approval_seconds": 60 if self.approval_seconds < 60 else 3},
            {"looks_up": not self.looks_up},
            {"permitted": False},
            {"disabled": True},
        ]
        return replace(self, **random.choice(changes))

    @property
    def text(self):
        return f"""
[destinations.bank]
kind = "bank"
settle = "{SETTLE_SECONDS}s"
retention = "forever"

[workflows.{WORKFLOW}]
versions = ["1"]
permissions = ["{PERMISSION if self.permitted else "nothing"}"]
stale_after = "20s"
startup_grace = "1s"
action_timeout = "{TIMEOUT_SECONDS}s"
approval_ttl = "{self.approval_seconds}s"
approval_wait = "20s"
grant_ttl = "15s"
resume = "{self.resume}"

[workflows.{WORKFLOW}.tools.refund]
permission = "{PERMISSION}"
destination = "bank"
approval = {str(self.approval).lower()}
disabled = {str(self.disabled).lower()}
{'lookup = { match = { order = "order", amount = "amount" } }' if self.looks_up else ""}
"""
