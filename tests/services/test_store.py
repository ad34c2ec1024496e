import os
import random
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from recovery import models
from recovery.domain.assessment import assess, is_doubt, is_stuck
from recovery.domain.times import parse_time
from recovery.selectors.policy import current_policy
from recovery.selectors.runs import assess_all
from recovery.services.store import append
from tests.support.histories import POLICIES, random_records
from tests.support.journals import LATER, Journal, interrupted
from tests.support.scenarios import SCENARIOS, assert_as_expected, expectation


def stored_state():
    actions = models.Action.objects.values_list("run__name", "key", "outcome", "flags", "in_doubt", "awaits_approver")
    runs = models.Run.objects.values_list("name", "state", "blockers", "stuck")
    return {(name, state, not blockers, stuck) for name, state, blockers, stuck in runs} | set(actions)


def pure_state(records, now):
    runs = assess(records, current_policy().rules, now)
    return {
        (each.run.name, each.verdict.state, each.verdict.ready, is_stuck(each.run, each.verdict)) for each in runs
    } | {
        (each.run.name, key, action.outcome, " ".join(sorted(action.flags)), is_doubt(action), bool(action.request))
        for each in runs
        for key, action in each.actions.items()
    }


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", 40))))
def test_stored_state_equals_the_rules_however_records_are_batched(world, seed):
    rng, records, sent = random.Random(seed), random_records(seed), []
    world.policy(text=rng.choice(POLICIES))
    while len(sent) < len(records):
        batch = records[len(sent) :][: rng.choice([1, 1, 1, 2, 5, 20])]
        append(batch)
        sent += batch
        if rng.random() < 0.08:
            world.wait(minutes=rng.choice([1, 4, 20]))
        if rng.random() < 0.02:
            world.policy(text=rng.choice(POLICIES))
        assert stored_state() == pure_state(sent, world.now)
    assert world.differences() == []
    for minutes in (3, 15, 60, 24 * 60):
        world.wait(minutes=minutes)
        assert stored_state() == pure_state(sent, world.now)


def test_every_scenario_is_judged_the_same_from_the_store(world):
    for case in SCENARIOS:
        with transaction.atomic():
            world.policy(text=(case / "policy.toml").read_text())
            world.import_text((case / "journal.jsonl").read_text())
            assert_as_expected(case, assess_all(parse_time(expectation(case)["at"])))
            kept = "".join(str(model.objects.values_list()[:]) for model in (models.Run, models.Action))
            kept += "".join(models.StoredRecord.objects.values_list("data", flat=True))
            assert not any(secret in kept for secret in expectation(case).get("must_not_be_stored", []))
            transaction.set_rollback(True)


def test_an_append_reads_as_little_in_a_long_run_as_in_a_short_one(world, monkeypatch):
    def cost(actions):
        journal = Journal(f"run-{actions}", start=LATER - timedelta(seconds=4 * actions + 10)).started().checkpoint()
        for number in range(actions):
            journal.dispatched(f"k{number}", arguments={"n": number}, step="pay").completed(
                f"k{number}", f"re_{number}"
            )
            journal.add("step.completed", step="pay").add("heartbeat")
        append(journal.records)
        decoded, decode = [], models.StoredRecord.decode
        with monkeypatch.context() as patch, CaptureQueriesContext(connection) as queries:
            patch.setattr(models.StoredRecord, "decode", lambda data: decoded.append(data) or decode(data))
            append(journal.dispatched("new", step="pay").records[-1:])
            append(journal.completed("new").add("step.completed", step="pay").checkpoint("cp-2").records[-3:])
        return len(queries), len(decoded), len(models.Run.objects.get(name=journal.run).facts) // 100

    assert cost(500) == cost(3)


def test_time_alone_moves_items_into_the_queues(world):
    world.policy('approval_ttl = "10m"')
    sending = interrupted("sending", start=LATER).dispatched()
    world.load(sending, interrupted("asking", start=LATER).planned().approval("requested"))
    assert world.counts() == {"approvals": 1}
    world.wait(minutes=5)
    assert world.counts() == {"approvals": 1, "unknown": 1, "stuck_runs": 1}
    world.wait(minutes=6)
    assert world.counts() == {"approvals": 1, "expired": 1, "unknown": 1, "stuck_runs": 1}


def test_an_inherited_doubt_is_queued_once(world):
    world.load(interrupted("first").dispatched(), Journal("second").started(parent="first").checkpoint())
    assert list(models.Action.objects.filter(in_doubt=True).values_list("run__name", flat=True)) == ["second"]


def test_rebuild_names_and_corrects_what_was_wrong(world):
    run = world.load(interrupted().dispatched())
    before = stored_state()
    run.actions.update(outcome="completed", in_doubt=False)
    models.Run.objects.update(facts="nonsense", stuck=False)
    assert world.differences() == [
        "refunds / order-1042: action refund:1042 had another in_doubt, outcome",
        "refunds / order-1042: the run had another facts, stuck",
    ]
    assert stored_state() == before
    assert world.differences() == []


@pytest.mark.parametrize("receipt", ["customer data", None])
@pytest.mark.parametrize("result_first", [False, True])
def test_a_read_only_tools_result_is_not_kept(world, result_first, receipt):
    world.policy()
    journal = (
        interrupted().dispatched("read", tool="read_order").completed("read", receipt, result="more data", step={})
    )
    for record in reversed(journal.records) if result_first else journal.records:
        append([record])
    assert "data" not in models.StoredRecord.objects.get(type="action.completed").data
    assert models.Action.objects.get().outcome == ("completed" if receipt else "not_started")
