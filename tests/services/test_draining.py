import threading
from datetime import UTC, datetime, timedelta

import pytest
from django.db import connection, transaction

from recovery import destinations, tasks
from recovery.domain.errors import Refused
from recovery.models import Action, DestinationState, Lookup, Slot, StoredRecord
from recovery.selectors.destinations import count_paused, overviews
from recovery.services import accounts, connections, draining, lanes, policy
from recovery.services.store import append
from tests.support.journals import Journal
from tests.support.shop import serving

PATIENCE_SECONDS = 30
BY_STAMP, BY_WINDOW = "/orders?stamp={stamp}", "/orders?since={since}&until={until}"
SIGNED = 'secret_env = "RECOVERY_SECRET_SHOP"\ncontrol = { path = "/me", expect = { id = "acct_1" } }'


def backlog(shop, count, *, name="shop", more="", by=BY_STAMP):
    """Doubts that all took effect, in a workflow named after their destination."""
    lookup = f'by_stamp = "{by}"\nitems = "."\npaging = "none"\nid = "id"\nstamp = "id"\nmatch = {{ n = "n" }}'
    tool = f'[workflows.{name}.tools.pay]\ndestination = "{name}"\n[workflows.{name}.tools.pay.lookup]\n{lookup}'
    policy.apply_policy(actor=accounts.COMMAND_LINE, text=tool + shop.toml(name, more))
    shop.pages |= {"/orders": [{"id": f"stamp-{n}", "n": n} for n in range(count)], "/me": {"id": "acct_1"}}
    journals = [Journal(f"run-{n}", name, datetime.now(UTC) - timedelta(hours=1)).started() for n in range(count)]
    for n, journal in enumerate(journals):
        journal.dispatched(tool="pay", arguments={"n": n}, stamp=f"stamp-{n}")
    with transaction.atomic():
        append([record for journal in journals for record in journal.records])


def in_doubt(name="shop"):
    return Action.objects.filter(workflow=name, in_doubt=True).count()


def errors():
    return StoredRecord.objects.filter(type="action.looked_up", data__contains="could not be read").count()


@pytest.fixture
def shop():
    with serving() as shop:
        yield shop


def test_one_message_drains_a_whole_backlog(world, shop):
    backlog(shop, 6)
    assert draining.wake_destinations() == ["shop"] * 6
    draining.drain("shop")
    assert (in_doubt(), len(shop.requests), Slot.objects.count()) == (0, 6, 0)


def test_doubts_share_a_window_scan(world, shop):
    backlog(shop, 40, by=BY_WINDOW)
    world.ask()
    assert (in_doubt(), len(shop.requests)) == (0, 1)


@pytest.mark.parametrize("by", [BY_STAMP, BY_WINDOW])
def test_a_bad_credential_is_one_problem_and_its_backlog_drains_once_it_is_mended(world, shop, monkeypatch, by):
    shop.token = "the-new-token"
    monkeypatch.setenv("RECOVERY_SECRET_SHOP", "the-old-token")
    backlog(shop, 10, more=SIGNED, by=by)
    world.ask()
    (seen,) = overviews()
    assert (len(shop.requests), errors(), seen.paused, seen.state.fault) == (3, 3, True, "credential")
    assert seen.due + seen.later == 10
    for _ in range(60):
        world.clock.shift(1)
        world.ask()
    assert 5 <= len(shop.requests) <= 7, "it backs off"
    monkeypatch.setenv("RECOVERY_SECRET_SHOP", shop.token)
    world.wait(minutes=5)
    world.ask()
    assert (in_doubt(), overviews()[0].state.problem) == (0, "")


def test_a_fault_that_goes_on_is_recorded_once_and_tried_at_least_every_five_minutes(world, shop):
    shop.refusal = 503, {}
    backlog(shop, 1)
    for _ in range(12):
        world.ask()
        world.clock.shift(300)
    assert (len(shop.requests), errors()) == (12, 1)


def test_retry_after_holds_for_the_whole_destination(world, shop):
    shop.refusal = 429, {"Retry-After": 600}
    backlog(shop, 4)
    world.ask()
    shop.refusal = None
    world.wait(seconds=599)
    draining.drain("shop")
    with pytest.raises(Refused, match="asked to be left alone"):
        connections.try_connection(actor=world.admin, name="shop")
    assert (len(shop.requests), draining.wake_destinations()) == (1, [])
    world.wait(seconds=1)
    world.ask()
    assert in_doubt() == 0


def test_a_connection_test_shows_the_account_and_ends_a_pause(world, shop, monkeypatch):
    monkeypatch.setenv("RECOVERY_SECRET_SHOP", "a-token")
    backlog(shop, 5, more=SIGNED)
    shop.pages["/me"] = {"id": "acct_other"}
    world.ask()
    with pytest.raises(Refused, match="admin role"):
        connections.try_connection(actor=world.operator, name="shop")
    tried = connections.try_connection(actor=world.admin, name="shop")
    assert (tried.ok, tried.account, overviews()[0].paused) == (False, "id acct_other", True)
    shop.pages["/me"] = {"id": "acct_1"}
    assert connections.try_connection(actor=world.admin, name="shop").ok
    world.ask()
    assert (in_doubt(), DestinationState.objects.get().test_account) == (0, "id acct_1")


def test_new_settings_end_a_pause(world, shop):
    shop.refusal = 503, {}
    backlog(shop, 4)
    world.ask()
    shop.refusal = None
    world.policy(text=shop.toml(more='timeout = "20s"'))
    world.ask()
    assert in_doubt() == 0


def test_a_destination_that_policy_drops_is_no_longer_counted_as_paused(world, shop):
    DestinationState.objects.create(name="dropped", paused_until=world.now)
    backlog(shop, 4)
    shop.refusal = 503, {}
    world.ask()
    draining.wake_destinations()
    assert count_paused() == sum(each.paused for each in overviews()) == 1


def test_a_look_up_that_crashes_goes_behind_the_rest(world, shop, monkeypatch):
    backlog(shop, 3, more="concurrency = 1")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(destinations, "look_up_many", lambda *_, **__: 1 / 0)
        world.ask()
    world.ask()
    assert (in_doubt(), Lookup.objects.get().due_at > world.now) == (1, True)


def workers(count):
    """As if each were a process of its own: they share nothing but the database."""

    def work():
        try:
            draining.drain("shop")
        finally:
            connection.close()

    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    return threads


def held(shop):
    """Requests wait at the shop until the event is set. The semaphore counts arrivals."""
    arrived, released = threading.Semaphore(0), threading.Event()
    shop.on_request = lambda: (arrived.release(), released.wait(PATIENCE_SECONDS))
    return arrived, released


def test_workers_fill_the_concurrency_limit_and_never_pass_it(transactional_db, shop):
    backlog(shop, 8, more='concurrency = 3\ntimeout = "60s"')
    arrived, released = held(shop)
    threads = workers(3)
    assert all(arrived.acquire(timeout=PATIENCE_SECONDS) for _ in range(3))
    for thread in workers(3):
        thread.join()
    assert (len(shop.requests), draining.wake_destinations()) == (3, [])
    released.set()
    for thread in threads:
        thread.join()
    assert (in_doubt(), len(shop.requests), len(set(shop.requests))) == (0, 8, 8)


def test_workers_share_the_rate_limit(transactional_db, shop):
    backlog(shop, 6, more='rate = "5/s"')
    began = datetime.now(UTC).timestamp()
    for thread in workers(4):
        thread.join()
    assert in_doubt() == 0
    assert all(time >= began + number / 5 for number, time in enumerate(sorted(shop.times)))


def test_a_worker_gives_each_destination_as_many_threads_as_it_was_told(monkeypatch):
    monkeypatch.setattr(lanes, "_free", None)
    lanes.allow(2)
    released = threading.Event()
    threads = [lanes.start(name, lambda _: released.wait()) for name in "aaab"]
    released.set()
    assert [thread is not None for thread in threads] == [True, True, False, True]


def test_a_destination_that_hangs_takes_no_thread_from_another_or_from_celery(transactional_db, shop):
    with serving() as slow:
        backlog(slow, 6, name="slow", more='timeout = "60s"')
        backlog(shop, 2)
        arrived, released = held(slow)
        for _ in range(lanes.THREADS_PER_DESTINATION + 2):
            tasks.drain("slow")
        assert all(arrived.acquire(timeout=PATIENCE_SECONDS) for _ in range(lanes.THREADS_PER_DESTINATION))
        lanes.start("shop", draining.drain).join()
        assert (in_doubt(), in_doubt("slow"), len(slow.requests)) == (0, 6, lanes.THREADS_PER_DESTINATION)
        released.set()
        for thread in threading.enumerate():
            if thread.name == "Destination slow":
                thread.join()
    assert in_doubt("slow") == 0
