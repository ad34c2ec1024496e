"""Asking a destination the way the console does, from policy text."""

import tomllib
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from recovery.destinations import check_policy, look_up
from recovery.domain.lookups import Question
from recovery.domain.policy import parse_policy

STAMP = "0123456789abcdef" * 2
ARGUMENTS = {"order_id": "1042", "amount_cents": 4900}


def policy_of(destination, lookup):
    """A checked policy with one tool. A key whose value is None is left out."""
    tool = {"destination": "shop", "lookup": _given(lookup)}
    policy = parse_policy({"destinations": {"shop": _given(destination)}, "workflows": {"w": {"tools": {"t": tool}}}})
    check_policy(policy)
    return policy


def ask(destination, lookup, **changes):
    """By default about a stamped refund, sent a minute ago, that can no longer land."""
    now = datetime.now(UTC)
    sent = now - timedelta(minutes=1)
    question = replace(Question("t", ARGUMENTS, STAMP, None, sent, sent, now, (), now), **changes)
    policy = policy_of(destination, lookup)
    return look_up(policy.destinations["shop"], policy.workflow("w").tool("t"), question, lambda receipt: False)


def payments_tables(url):
    from examples import payments

    document = tomllib.loads(payments.destination_toml(url) + payments.lookup_toml("w"))
    return document["destinations"]["payments"], document["workflows"]["w"]["tools"]["issue_refund"]["lookup"]


def unmet(evidence):
    return [name for name, check in evidence.conditions.items() if check.state == "not_met"]


def is_error(evidence, told, fault=None):
    return (
        (evidence.answer, evidence.error) == ("unknown", True)
        and told in evidence.summary
        and fault in (None, evidence.fault)
    )


def _given(table):
    return {key: value for key, value in table.items() if value is not None}
