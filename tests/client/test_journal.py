"""Journal-file mode, with no server."""

import stat

import pytest

import recovery_client as rc

REFUND = rc.Tool("issue_refund", key="refund:{order_id}")
CALL = REFUND.call({"order_id": "1042", "amount_cents": 4900})


def die_after(shop, type):
    """Cut the journal to what a process killed just after that record would have left."""
    lines = shop.path.read_text().splitlines(keepends=True)
    shop.path.write_text("".join(lines[: shop.types().index(type) + 1]))
    return shop.restarted()


@pytest.fixture
def refunded(shop):
    with shop.run(permissions=["payments.refund"]):
        shop.refund("1042")
    return shop


def test_check_reads_the_journal_and_finds_an_interrupted_run_ready(refunded, console):
    shop = die_after(refunded, "action.completed")
    with shop.run() as run:
        run.stop("a deploy")
    policy = shop.folder / "policy.toml"
    policy.write_text('[workflows.refunds]\nversions = ["3"]\npermissions = ["payments.refund"]\n')
    (run,) = console.json("check", shop.path, "--policy", policy)["runs"]
    assert (run["verdict"], run["actions"][0]["outcome"]) == ("ready", "completed")
    assert stat.S_IMODE(shop.path.stat().st_mode) == 0o600


def test_a_restart_gets_the_earlier_result(refunded):
    shop = die_after(refunded, "action.completed")
    with shop.run() as run:
        assert (run.epoch, [shop.refund("1042")]) == (2, shop.ledger.refunds())
        with pytest.raises(rc.NotPermitted, match="arguments_changed"):
            shop.refund("1042", 9400)


@pytest.mark.parametrize("key", [None, "a-key-of-its-own"])
def test_an_attempt_with_no_outcome_is_never_repeated(refunded, key):
    shop = die_after(refunded, "action.dispatched")
    with pytest.raises(rc.InDoubt), shop.run() as run:
        run.call(REFUND.call(CALL.arguments, key=key), pytest.fail)
    assert len(shop.records("action.dispatched")) == 1


def test_a_torn_receipt_leaves_its_attempt_in_doubt_and_the_journal_readable(refunded):
    shop = die_after(refunded, "action.completed")
    shop.path.write_bytes(shop.path.read_bytes()[:-20])
    with pytest.raises(rc.InDoubt), shop.run():
        shop.refund("1042")
    assert shop.types()[-3:] == ["action.dispatched", "run.resumed", "run.stopped"]


def test_the_stamp_changes_only_after_a_refusal(shop):
    stamps = []

    def attempt(error):
        stamps.append(rc.stamp())
        raise error

    with shop.run() as run:
        for error in (rc.NotSent, rc.Refusal, rc.NotSent):
            with pytest.raises(error):
                run.call(CALL, lambda error=error: attempt(error))
    assert stamps[0] == stamps[1] != stamps[2]
    assert stamps == [record["stamp"] for record in shop.records("action.dispatched")]


@pytest.mark.parametrize(("scope", "paid"), [("run", 2), ("workflow", 1)])
def test_a_key_is_shared_between_runs_only_in_the_workflows_scope(shop, scope, paid):
    refund = shop.console.tool(key="refund:{order_id}", scope=scope)(shop.pay)
    for name in ("ticket-1", "ticket-2"):
        with shop.run(name):
            refund("1042")
    assert len(shop.ledger.refunds()) == paid


def test_a_completed_run_does_not_start_again(refunded):
    with pytest.raises(rc.RunExists, match="has ended"), refunded.restarted().run():
        pass


def test_a_journal_has_one_writer_at_a_time(shop):
    with shop.run(), pytest.raises(rc.UsageError, match="another process"), shop.restarted().run("other"):
        pass


def test_a_file_that_is_no_journal_is_left_alone(shop):
    shop.path.write_text("Dear customer")
    with pytest.raises(rc.UsageError, match="line 1"), shop.run():
        pass
    assert shop.path.read_text() == "Dear customer"


def test_an_approval_that_was_asked_for_holds_the_call_even_after_a_restart(shop):
    with pytest.raises(rc.ApprovalPending), shop.run() as run:
        run.await_approval(CALL)
    with pytest.raises(rc.ApprovalPending), shop.restarted().run() as run:
        run.call(CALL, pytest.fail)
    assert shop.types("a") == ["action.planned", "approval.requested"]
