"""The product with one guard taken out, to show that the checker notices."""

import sys
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from unittest import mock

from recovery.domain import holds
from recovery.domain.approvals import Approval
from recovery.domain.attempts import Attempt
from recovery.domain.times import END_OF_TIME
from recovery.selectors.lineages import Lineages


def _fence():
    users = [each for name, each in sys.modules.items() if name.startswith("recovery.") and "why_fenced" in vars(each)]
    assert holds in users
    return [(module, "why_fenced", lambda run, epoch: None) for module in users]


def _single_use():
    judge = Approval.judge

    def as_if_unspent(approval, plan):
        approval.spent_by = None
        return judge(approval, plan)

    return [(Approval, "judge", as_if_unspent)]


def _version_check():
    return [(Lineages, "version", lambda lineages, name: 0)]


def _settle_time():
    quiet_at = Attempt.quiet_at
    return [(Attempt, "quiet_at", lambda attempt, settle, sent_by=None: quiet_at(attempt, timedelta(), sent_by))]


def _expiry():
    never = END_OF_TIME - timedelta(days=365)
    return [(Approval, "deadline", property(lambda approval: never))]


# Each guard's removal, and the rule of the checker's that must then be broken.
GUARDS = {
    "fence": (_fence, "fenced"),
    "single-use": (_single_use, "approval used twice"),
    "version-check": (_version_check, "stale decision"),
    "settle-time": (_settle_time, "repeated"),
    "expiry": (_expiry, "approval expired"),
}


@contextmanager
def without(guard):
    with ExitStack() as stack:
        for patch in GUARDS[guard][0]() if guard else ():
            stack.enter_context(mock.patch.object(*patch))
        yield
