"""The tests that every kind must pass. Subclass `Contract` in a pytest module and give it a `subject` fixture."""

import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import msgspec

from recovery.destinations import check_policy, look_up, look_up_many, try_connection
from recovery.destinations.base import Pace, unpaced
from recovery.destinations.errors import Unreadable
from recovery.domain.errors import BadInput
from recovery.domain.lookups import Evidence, Finding, Question
from recovery.domain.policy import Destination, Tool, parse_policy
from recovery.domain.times import CLOCK_SKEW
from recovery.domain.values import Json, JsonObject

STAMP = "0123456789abcdef" * 2
OTHER_STAMP = "fedcba9876543210" * 2
CONDITIONS = {"stamped", "quiet", "authoritative", "control", "kept"}


@dataclass(frozen=True)
class Subject:
    """A kind, and a test service with nothing in it yet."""

    destination: JsonObject  # The [destinations.NAME] table.
    lookup: JsonObject  # A tool's `lookup` table; with `business_fields`, if the kind offers them.
    arguments: JsonObject  # An action's.
    differing: JsonObject  # The same business fields, but another amount, recipient or hash.
    unrelated: JsonObject  # Another action's.
    write: Callable[[JsonObject, str | None], object]  # Make an effect with these arguments and this stamp, now.
    ledger: Callable[[], object]  # A copy of what the service holds.
    proves_absence: bool
    # Settings to lay over `destination`.
    refused: JsonObject  # A credential that the service refuses.
    wrong_account: JsonObject  # The credential works, but not for the account or container that these name.
    unreachable: JsonObject  # An address of your own at which nothing answers.

    def policy(self, settings: JsonObject | None = None) -> tuple[Destination, Tool]:
        tools = {"tool": {"destination": "subject", "lookup": self.lookup}}
        destinations = {"subject": self.destination | (settings or {})}
        policy = parse_policy({"destinations": destinations, "workflows": {"workflow": {"tools": tools}}})
        check_policy(policy)
        return policy.destinations["subject"], policy.workflow("workflow").tool("tool")

    def question(self, **changes: Json) -> Question:
        """By default about a stamped action, sent a minute ago, that can no longer land."""
        now = datetime.now(UTC)
        sent = now - timedelta(minutes=1)
        return replace(Question("tool", self.arguments, STAMP, None, sent, sent, now, (), now), **changes)

    def ask(self, settings: JsonObject | None = None, *, pace: Pace = unpaced, **changes: Json) -> Evidence:
        return look_up(*self.policy(settings), self.question(**changes), _unheld, pace=pace)


class Contract:
    def test_a_stamped_effect_is_found_among_others_and_nothing_changes(self, subject: Subject) -> None:
        subject.write(subject.unrelated, OTHER_STAMP)
        subject.write(subject.arguments, STAMP)
        before = subject.ledger()
        evidence = subject.ask()
        _expect(evidence, evidence.answer == Finding.FOUND and evidence.effects == 1 and evidence.receipt)
        _expect(evidence, subject.ask().receipt == evidence.receipt and subject.ledger() == before)

    def test_a_miss_is_absent_only_if_the_kind_can_prove_it(self, subject: Subject) -> None:
        subject.write(subject.unrelated, OTHER_STAMP)
        evidence = subject.ask()
        _expect(evidence, evidence.answer == (Finding.ABSENT if subject.proves_absence else Finding.UNKNOWN))
        _expect(evidence, evidence.conditions.keys() == CONDITIONS and not evidence.error)

    def test_an_effect_that_lands_late_is_never_absent(self, subject: Subject) -> None:
        # It lands as the settle time ends, at a service whose clock is nearly as far ahead as is allowed.
        landed = datetime.now(UTC) - CLOCK_SKEW * 0.9
        sent = landed - subject.policy()[0].settle
        for quiet_at, now in ((None, landed), (landed, sent), (landed, landed - timedelta(seconds=1))):
            early = subject.ask(since=sent, until=sent, quiet_at=quiet_at, now=now)
            _expect(early, early.answer == Finding.UNKNOWN and not early.final)
        subject.write(subject.arguments, STAMP)
        late = subject.ask(since=sent, until=sent, quiet_at=landed, now=landed)
        _expect(late, late.answer == Finding.FOUND)

    def test_an_effect_is_found_though_the_services_clock_is_behind(self, subject: Subject) -> None:
        subject.write(subject.arguments, STAMP)
        sent = datetime.now(UTC) + CLOCK_SKEW * 0.9
        evidence = subject.ask(since=sent, until=sent, quiet_at=sent, now=sent)
        _expect(evidence, evidence.answer == Finding.FOUND)

    def test_a_differing_effect_is_a_conflict_that_shows_the_difference(self, subject: Subject) -> None:
        subject.write(subject.differing, STAMP)
        evidence = subject.ask()
        changed = {name for name, value in subject.arguments.items() if subject.differing.get(name) != value}
        shown = {each.argument for each in evidence.differences}
        _expect(evidence, evidence.answer == Finding.CONFLICT and shown and shown <= changed)

    def test_a_repeat_shows_as_two_effects(self, subject: Subject) -> None:
        subject.write(subject.arguments, STAMP)
        subject.write(subject.arguments, STAMP)
        evidence = subject.ask()
        _expect(evidence, evidence.answer == Finding.CONFLICT and evidence.effects == len(set(evidence.receipts)) == 2)

    def test_without_a_stamp_nothing_is_absent_and_business_fields_find_it(self, subject: Subject) -> None:
        subject.write(subject.unrelated, None)
        missed = subject.ask(stamp=None)
        _expect(missed, missed.answer == Finding.UNKNOWN and not missed.error)
        subject.write(subject.arguments, None)
        evidence, offered = subject.ask(stamp=None), "business_fields" in subject.lookup
        _expect(evidence, evidence.answer == (Finding.FOUND if offered else Finding.UNKNOWN))
        if offered:
            lost = subject.ask()
            _expect(lost, lost.answer == Finding.UNKNOWN)  # It may be ours, with its stamp dropped on the way.

    def test_many_questions_get_the_answers_that_each_would_alone(self, subject: Subject) -> None:
        subject.write(subject.arguments, STAMP)
        questions = [subject.question(arguments=subject.unrelated, stamp=OTHER_STAMP), subject.question()]
        alone = [look_up(*subject.policy(), question, _unheld) for question in questions]
        together = look_up_many(*subject.policy(), [(question, _unheld) for question in questions])
        _expect(together, together == alone)

    def test_nothing_is_read_before_the_rate_limit_allows_it(self, subject: Subject) -> None:
        def full() -> None:
            raise Unreadable("the rate limit is used up", fault="rate_limit")

        evidence = subject.ask(pace=full)
        _expect(evidence, evidence.fault == "rate_limit")

    def test_the_connection_test_shows_the_account(self, subject: Subject) -> None:
        connection = try_connection(subject.policy()[0])
        _expect(connection, connection.ok and connection.account)

    def test_a_refused_credential_is_the_destinations_fault(self, subject: Subject) -> None:
        _expect_fault(subject, subject.refused, "credential")

    def test_a_missing_credential_is_the_destinations_fault(self, subject: Subject) -> None:
        _expect_fault(subject, {"secret_env": f"RECOVERY_SECRET_{secrets.token_hex(8).upper()}"}, "credential")

    def test_the_wrong_account_settles_nothing(self, subject: Subject) -> None:
        _expect_fault(subject, subject.wrong_account, "credential")
        subject.write(subject.arguments, STAMP)
        _expect_fault(subject, subject.wrong_account, "credential")

    def test_a_dead_service_is_the_destinations_fault(self, subject: Subject) -> None:
        _expect_fault(subject, subject.unreachable, "unreachable")

    def test_a_misspelt_key_is_refused_when_policy_is_checked(self, subject: Subject) -> None:
        for key in ("destination", "lookup"):
            try:
                replace(subject, **{key: getattr(subject, key) | {"no_such_key": 1}}).policy()
            except BadInput as error:
                _expect(error, "no_such_key" in str(error))
            else:
                raise AssertionError(f"the {key} table took an unknown key")


def _expect_fault(subject: Subject, settings: JsonObject, fault: str) -> None:
    evidence, connection = subject.ask(settings), try_connection(subject.policy(settings)[0])
    _expect(evidence, (evidence.answer, evidence.error, evidence.fault) == (Finding.UNKNOWN, True, fault))
    _expect(connection, not connection.ok and connection.detail)
    if secret := os.environ.get((subject.destination | settings).get("secret_env", "")):
        _expect("the credential in the evidence", secret.encode() not in msgspec.json.encode([evidence, connection]))


def _expect(seen: object, holds: object) -> None:
    if not holds:
        raise AssertionError(f"did not expect {seen!r}")


def _unheld(receipt: str) -> bool:
    return False
