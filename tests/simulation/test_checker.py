"""The rules that no guard's removal reaches are shown a bad history directly."""

from dataclasses import replace

import pytest

from tests.simulation.bank import Request
from tests.simulation.checker import Ending, Entry, check, digest_of
from tests.simulation.rules import Rules

KEY = "refund:1"
RULES = Rules(approval=False, approval_seconds=60, resume="manual", looks_up=True)
APPROVING = replace(RULES, approval=True)
FIRST = Request(KEY, {"order": "1"}, "stamp", "a", 1, "ann", 1, send_by=5, sent_at=2, landed_at=2, receipt="re_1")
SECOND = replace(FIRST, permitted_at=50, send_by=55, sent_at=51, landed_at=51, receipt="re_2")
FROZEN = replace(FIRST, sent_at=60, landed_at=60)
RISK = {"action": KEY, "disposition": "did_not_happen", "risk": "the effect may be repeated", "maker": "ann"}


def entry(at, kind, actor="bob", **detail):
    return Entry(at, kind, actor, "a", detail, 1)


def approval(actor="bob", arguments=FIRST.arguments):
    return entry(0.5, "approval.granted", actor, action=KEY, approval="ap-1", arguments_digest=digest_of(arguments))


def broken(ledger=(FIRST,), log=(), rules=RULES, state="completed", queued=(), duplicates=()):
    ending, log = Ending({"a": state}, set(queued), set(duplicates)), [entry(0, "policy.applied"), *log]
    return [each.rule for each in check(ledger, log, ending, {1: rules.text}, {"a": [KEY]})[0]]


@pytest.mark.parametrize(
    ("history", "rules"),
    [
        ({}, []),
        ({"ledger": [FIRST, SECOND]}, ["repeated"]),
        ({"ledger": [FIRST, SECOND], "duplicates": [KEY]}, ["repeated"]),
        ({"ledger": [FROZEN, SECOND]}, ["repeated"]),
        ({"ledger": [FROZEN, SECOND], "duplicates": [KEY]}, []),
        ({"ledger": [FIRST, SECOND], "log": [entry(30, "proposal.seconded", **RISK)]}, []),
        ({"ledger": [FIRST, SECOND], "log": [entry(30, "proposal.seconded", "ann", **RISK)]}, ["repeated"]),
        ({"ledger": [FIRST, SECOND], "log": [entry(30, "action.disposed", "ann", **RISK)]}, ["repeated"]),
        ({"ledger": [FIRST, SECOND], "log": [entry(70, "proposal.seconded", **RISK)]}, ["repeated"]),
        ({"ledger": []}, ["skipped"]),
        ({"ledger": [replace(FIRST, receipt=None)]}, ["skipped"]),
        ({"log": [entry(30, "action.disposed", action=KEY, disposition="skip")]}, ["risk not accepted"]),
        ({"rules": replace(RULES, disabled=True)}, ["outside policy"]),
        ({"rules": replace(RULES, permitted=False)}, ["outside policy"]),
        ({"rules": APPROVING}, ["unapproved"]),
        ({"rules": APPROVING, "log": [approval()]}, []),
        ({"rules": APPROVING, "log": [approval(actor=FIRST.owner)]}, ["unapproved"]),
        ({"rules": APPROVING, "log": [approval(arguments={"order": "2"})]}, ["unapproved"]),
        ({"rules": APPROVING, "log": [approval(), entry(0.7, "approval.revoked", approval="ap-1")]}, ["unapproved"]),
        (
            {
                "ledger": [replace(FIRST, landed_at=20)],
                "log": [entry(9, "action.looked_up", action=KEY, answer="absent")],
            },
            ["not absent"],
        ),
        ({"log": [entry(10, "run.resumed", grant="g"), entry(40, "grant.claimed", grant="g")]}, ["grant expired"]),
        (
            {"log": [entry(10, "run.resumed", grant="g"), *(entry(at, "grant.claimed", grant="g") for at in (11, 12))]},
            ["grant used twice"],
        ),
        ({"state": "running"}, ["forgotten"]),
        ({"state": "interrupted", "queued": ["a"]}, []),
    ],
)
def test_the_checker_tells_a_bad_history_from_a_good_one(history, rules):
    assert broken(**history) == rules
