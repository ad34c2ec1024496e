"""The worker loop in this process, against a real console."""

import asyncio
import contextlib

import pytest

import recovery_client as rc
from examples import payments
from tests.live.harness import PATIENT, PERMISSIONS

RUN = "order-1042"


class Shop:
    def __init__(self, stage):
        stage.policy(lookup=False, **PATIENT)
        self.stage, self.console, self.grants = stage, stage.client(), []

        @self.console.tool(key="refund:{order_id}")
        def issue_refund(order_id: str, note: str = ""):
            if self.gives_up:
                raise rc.NotSent
            return payments.refund(stage.payments_url, order_id, 4900, rc.stamp())

        self.refund, self.gives_up = issue_refund, False

    def run(self, name=RUN, **options):
        return self.console.run(self.stage.workflow, name, version="3", **options)

    @contextlib.contextmanager
    def interrupted(self, name=RUN, **options):
        with self.run(name, **options) as run:
            yield run
            run.stop("a deploy")

    def finish(self, grant):
        self.grants.append(grant)
        with self.run():
            self.refund("1042")

    def worker(self, **options):
        usual = {"resume": self.finish, "credentials": lambda offer: rc.Credentials(offer.permissions, "key-1")}
        return rc.Worker(self.console, self.stage.workflow, version="4", poll_every=0.1, **usual | options)

    def failed_claim(self, **options):
        """Why the console refused the claim."""
        worker = self.worker(**options)
        self.stage.resume(RUN)

        async def main():
            serving = asyncio.create_task(worker.aserve())
            try:
                return await asyncio.to_thread(self.stage.wait, RUN, lambda run: run["grant"]["status"] != "waiting")
            finally:
                worker.stop()
                await serving

        run = asyncio.run(main())
        assert (run["grant"]["status"], self.grants) == ("failed", [])
        return run["grant"]["failure"]


@pytest.fixture
def shop(stage):
    return Shop(stage)


@pytest.fixture
def saved(shop, tmp_path):
    """A run whose checkpoint names a file, facts and a framework's state; and callbacks that show them unchanged."""
    (tmp_path / "letter.txt").write_text("Dear customer")
    with shop.interrupted(workspace=tmp_path) as run:
        shop.refund("1042")
        run.checkpoint(artifacts=["letter.txt"], evidence={"order": 7}, verify={"open": True}, state={"ref": "s-1"})
    facts = {"order": 7, "open": True}
    return {
        "workspace": tmp_path,
        "facts": lambda offer: {name: facts[name] for name in offer.fact_names},
        "state": lambda offer: {"ref": "s-1"},
    }


def test_a_claim_shows_files_facts_and_state_and_the_grant_answers_for_each_action(stage, shop, saved):
    stage.resume(RUN)
    shop.worker(**saved).serve(grants=1)
    ((grant,), (refund,)) = shop.grants, stage.paid()
    assert (grant.kind, grant.epoch, grant.permissions, grant.credentials) == ("resume", 2, PERMISSIONS, "key-1")
    assert [(each.instruction, each.result) for each in grant.actions] == [("use_result", refund)]
    assert stage.run(RUN)["state"] == "completed"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"credentials": lambda offer: rc.Credentials([*offer.permissions, "admin"])}, "admin"),
        ({"credentials": lambda offer: rc.Credentials(["email.send"])}, "payments.refund"),
        ({"workspace": "/nonexistent"}, "letter.txt"),
        ({"facts": lambda offer: {"order": 8, "open": True}}, "order is now 8"),
        ({"state": lambda offer: {"ref": "s-2"}}, "s-2"),
    ],
)
def test_a_worker_reports_what_it_really_has_and_so_fails_the_claim(shop, saved, change, named):
    assert named in shop.failed_claim(**saved | change)


def test_a_refresh_ends_at_its_checkpoint_and_keeps_the_permissions_for_the_resume(stage, shop, saved):
    def main(grant):
        with shop.run() as run:
            run.checkpoint(evidence={"order": 8})
            shop.refund("1043")

    stage.decide(RUN, "refresh")
    shop.worker(resume=main, **saved).serve(grants=1)
    run = stage.run(RUN)
    assert (run["verdict"], run["permissions"], stage.paid(1043)) == ("ready", PERMISSIONS, [])
    assert run["checkpoint"]["evidence"] == [{"name": "order", "version": "8"}]


def test_a_new_run_goes_through_the_same_code_and_inherits_the_refund(stage, shop):
    with shop.interrupted():
        shop.refund("1042")
    successor = stage.decide(RUN, "new-run")["successor"]["name"]
    shop.worker().serve(grants=1)
    assert (stage.run(RUN)["state"], stage.run(successor)["state"]) == ("closed", "completed")
    assert len(stage.paid()) == 1


def test_a_worker_outlives_a_failing_run_and_one_that_is_never_entered(stage, shop):
    def resume(grant):
        if grant.run != "ignored":
            with shop.run(grant.run):
                assert grant.run == "sound"

    names = ["failing", "ignored", "sound"]
    for name in names:
        with shop.interrupted(name):
            pass
        stage.resume(name)
    shop.worker(resume=resume).serve(grants=3)
    assert [stage.run(name)["state"] for name in names] == ["interrupted", "interrupted", "completed"]


def test_async_callbacks_run_on_the_callers_loop(stage, shop):
    loops = []

    async def resume(grant):
        loops.append(asyncio.get_running_loop())
        async with shop.run() as run:
            await run.acheckpoint()

    async def main():
        await shop.worker(resume=resume).aserve(grants=1)
        assert loops == [asyncio.get_running_loop()]

    with shop.interrupted():
        pass
    stage.resume(RUN)
    asyncio.run(main())
    assert stage.run(RUN)["state"] == "completed"


def leave_a_refund_behind_the_checkpoint(shop, **arguments):
    shop.gives_up = True
    with shop.interrupted() as run:
        with pytest.raises(rc.NotSent):
            shop.refund("1042", **arguments)
        run.checkpoint()
    shop.gives_up = False


def resume_with(shop, work):
    def resume(grant):
        with shop.run() as run:
            work(run)

    shop.stage.resume(RUN)
    shop.worker(resume=resume).serve(grants=1)
    return shop.stage.run(RUN)["state"], len(shop.stage.paid())


def test_a_run_cannot_complete_without_the_action_that_comes_first(shop):
    leave_a_refund_behind_the_checkpoint(shop)
    assert resume_with(shop, lambda run: None) == ("interrupted", 0)
    assert resume_with(shop, rc.Run.do_first) == ("completed", 1)


def test_masked_arguments_are_never_sent_in_place_of_the_real_ones(shop):
    leave_a_refund_behind_the_checkpoint(shop, note="see https://shop:hunter2hunter2@shop.example/1042")
    assert resume_with(shop, rc.Run.do_first) == ("interrupted", 0)
