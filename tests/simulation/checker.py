"""Judges a history by the destination's ledger and the audit log. It imports nothing of the product's.

It is also told the text of each policy version that the log names, what each run was meant to do, and how the queues
stood at the end.
"""

import hashlib
import json
import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

FINISHED = ("completed", "closed")


@dataclass(frozen=True)
class Entry:
    """Of the audit log, and not a refusal."""

    at: float
    kind: str
    actor: str
    run: str | None
    detail: dict
    policy_version: int


@dataclass(frozen=True)
class Ending:
    states: dict[str, str]  # By run.
    queued: set[str]  # The runs that are in a queue, or have an action in one.
    duplicates: set[str]  # The actions that are queued with that flag.


@dataclass(frozen=True)
class Violation:
    rule: str
    words: str


def check(ledger, log, ending, policies, wanted):
    """The violations, and a count of the outcomes that were allowed."""
    case = _Case(ledger, log, ending, policies, wanted)
    effects = case.repeats, case.omissions, case.risks, case.absences, case.leftovers
    authority = case.fences, case.policy, case.approvals, case.decisions, case.claims
    found = [Violation(*each) for rule in (*effects, *authority) for each in rule()]
    return found, case.outcomes


class _Case:
    def __init__(self, ledger, log, ending, policies, wanted):
        self.requests = sorted(ledger, key=lambda request: request.permitted_at)
        self.log, self.ending, self.policies, self.wanted = log, ending, policies, wanted
        self.outcomes = Counter()

    def entries(self, *kinds, run=None, **detail):
        found = (each for each in self.log if each.kind in kinds and run in (None, each.run))
        return [each for each in found if each.detail.items() >= detail.items()]

    def effects(self, action):
        return [each for each in self.requests if each.receipt and each.action == action]

    def dispositions(self, action, *said):
        """Those that took effect. One that accepts a risk does so only when another person seconds it."""
        alone = [each for each in self.entries("action.disposed", action=action) if "risk" not in each.detail]
        seconded = [e for e in self.entries("proposal.seconded", action=action) if e.actor != e.detail["maker"]]
        return [each for each in (*alone, *seconded) if each.detail["disposition"] in said]

    def rules_at(self, time):
        version = [each for each in self.entries("policy.applied") if each.at <= time][-1].policy_version
        return _workflow(self.policies[version])

    def repeats(self):
        for action in sorted({each.action for each in self.requests}):
            risks = [e for e in self.dispositions(action, "did_not_happen", "undone") if "risk" in e.detail]
            flagged = action in self.ending.duplicates
            flagged = flagged or self.entries("flag.acknowledged", action=action, flag="duplicate")
            for first, second in pairwise(self.effects(action)):
                if any(first.permitted_at < risk.at < second.permitted_at for risk in risks):
                    self.outcomes["repeated with the risk accepted"] += 1
                elif first.overdue and flagged:
                    self.outcomes["repeated by a frozen sender and flagged"] += 1
                else:
                    yield "repeated", f"{action} was paid as {first.receipt} and as {second.receipt}"

    def omissions(self):
        for run in (name for name, state in self.ending.states.items() if state == "completed"):
            for action in self.wanted[run.partition("-")[0]]:
                if self.effects(action):
                    self.outcomes["done"] += 1
                elif self.dispositions(action, "skip", "happened") or self.entries("approval.denied", action=action):
                    self.outcomes["left out on a person's word"] += 1
                else:
                    yield "skipped", f"run {run} completed without {action}"

    def risks(self):
        """A person who sets aside an attempt that took effect has accepted a risk, and the log must say so."""
        for action in sorted({each.action for each in self.requests}):
            for entry in self.dispositions(action, "skip", "did_not_happen"):
                acted = [each for each in self.effects(action) if each.sent_at < entry.at and not each.overdue]
                accepted = [e for e in self.dispositions(action, "did_not_happen", "undone") if "risk" in e.detail]
                standing = acted and not any(acted[-1].permitted_at < each.at < entry.at for each in accepted)
                if standing and "risk" not in entry.detail:
                    yield "risk not accepted", f"{acted[-1].receipt} was set aside at {entry.at}"

    def absences(self):
        """Nothing that was sent in time lands after a look-up has called its action absent."""
        for entry in self.entries("action.looked_up"):
            self.outcomes[f"look-up says {entry.detail['answer']}"] += 1
            for effect in self.effects(entry.detail["action"]) if entry.detail["answer"] == "absent" else ():
                if effect.sent_at < entry.at < effect.landed_at and not effect.overdue:
                    yield "not absent", f"{effect.receipt} landed after the look-up at {entry.at}"

    def fences(self):
        for request in self.requests:
            # A first run's first epoch is opened by its start, and every other by a claim.
            opened = [e.at for e in self.entries("grant.claimed", run=request.run)]
            opened = opened if "-" in request.run else [0, *opened]
            since = opened[request.epoch - 1]
            for entry in self.log:
                if entry.run == request.run and _fences(entry) and since < entry.at < request.permitted_at:
                    yield "fenced", f"epoch {request.epoch} of {request.run} acted after {entry.kind} at {entry.at}"

    def policy(self):
        for request in self.requests:
            rules = self.rules_at(request.permitted_at)
            tool = rules["tools"]["refund"]
            if tool["disabled"] or tool["permission"] not in rules["permissions"]:
                yield "outside policy", f"{request.action} was permitted at {request.permitted_at}"

    def approvals(self):
        spent = set()
        for request in self.requests:
            rules, at = self.rules_at(request.permitted_at), request.permitted_at
            if not rules["tools"]["refund"]["approval"]:
                continue
            given = self.entries(
                "approval.granted",
                run=request.run,
                action=request.action,
                arguments_digest=digest_of(request.arguments),
            )
            taken_back = self.entries("approval.revoked", "approval.denied", run=request.run)
            void = {id for each in taken_back if each.at < at for id in each.detail["approval"].split()}
            given = [e for e in given if e.at < at and e.actor != request.owner and e.detail["approval"] not in void]
            words = f"{request.action} was permitted at {at}"
            if not given:
                yield "unapproved", words
            elif (id := given[-1].detail["approval"]) in spent:
                yield "approval used twice", f"{words} under {id}"
            elif at >= given[-1].at + _seconds(rules["approval_ttl"]):
                yield "approval expired", f"{words} under {id}"
            else:
                spent.add(id)
                self.outcomes["sent under an approval"] += 1

    def decisions(self):
        for entry in self.log:
            if (reason := entry.detail.get("reason", "")).startswith("Seen at "):
                seen = float(reason.removeprefix("Seen at "))
                for other in self.log:
                    if other.run == entry.run and other.detail.get("records") and seen < other.at < entry.at:
                        yield "stale decision", f"{entry.kind} at {entry.at} did not see {other.kind} at {other.at}"

    def claims(self):
        for issue in (each for each in self.log if "grant" in each.detail and each.kind != "grant.claimed"):
            claims = self.entries("grant.claimed", grant=issue.detail["grant"])
            if len(claims) > 1:
                yield "grant used twice", issue.detail["grant"]
            if claims and claims[0].at >= issue.at + _seconds(self.rules_at(issue.at)["grant_ttl"]):
                yield "grant expired", issue.detail["grant"]
            self.outcomes["grant claimed" if claims else "grant never claimed"] += 1

    def leftovers(self):
        for run, state in self.ending.states.items():
            if state not in FINISHED and run not in self.ending.queued:
                yield "forgotten", f"run {run} is {state}, and in no queue"
            self.outcomes[f"run {state if state in FINISHED else 'left in a queue'}"] += 1


def _fences(entry):
    """Whatever issues a grant fences the epoch before it."""
    return entry.kind in ("run.stopped", "run.abandoned") or "grant" in entry.detail


@cache
def _workflow(text):
    (rules,) = tomllib.loads(text)["workflows"].values()
    return rules


def _seconds(duration):
    return int(duration.removesuffix("s"))


def digest_of(arguments):
    return hashlib.sha256(json.dumps(arguments, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
