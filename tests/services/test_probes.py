import pytest
from django.db import connection

from recovery.domain.errors import Refused
from recovery.models import ProbeErrand, Run, StoredRecord
from recovery.selectors.runs import view_of
from recovery.services import claims, handoff, resuming, runs, settling
from recovery.services import probes as service
from tests.support.journals import KEY, Journal, policy_text
from tests.support.shop import serving
from tests.support.workers import Worker, approve

PROBES = """
[workflows.refunds.probes."price:*"]
destination = "shop"
path = "/prices/{match}"
value = "cents"
"""
RELIES = {"verify": [{"name": "price:tea", "equals": 4900}]}
ASKED = "/prices/tea"


@pytest.fixture
def shop(world):
    with serving() as shop:
        shop.pages[ASKED] = {"cents": 4900}
        shop.apply = lambda *more, **tool: world.policy(text=policy_text(*more, **tool) + PROBES + shop.toml())
        shop.apply()
        yield shop
    assert world.differences() == []


@pytest.fixture
def stuck(world, shop):
    run = Worker(world).start(**RELIES).run
    world.wait(minutes=5)
    world.ask()
    return run


def evidence(world, run):
    return world.assessment(run).verdict.checks["evidence"]


def check_again(world, run):
    service.check_again(actor=world.operator, run=run)
    world.ask()


def resume(world, run):
    world.do(runs.resume, run, objective_applies=True)
    return Worker(world, process="second"), world.assessment(run).run.grant.id


def offers(worker):
    return claims.waiting_grants(sender=worker.sender)


def test_facts_are_read_once_when_the_run_enters_the_stuck_queue(world, shop):
    run = Worker(world).start(**RELIES).run
    world.ask()
    assert shop.requests == []
    shop.pages[ASKED] = {"cents": 5200}
    for _ in range(3):
        world.wait(minutes=5)
        world.ask()
    assert (shop.requests, Run.objects.get().blockers) == ([ASKED], "evidence")
    assert "price:tea is now 5200" in evidence(world, run).reasons[0]


def test_only_a_changed_value_moves_the_version(world, shop, stuck):
    versions = [view_of(stuck).version]
    for cents in (4900, 5200, 5200, None, 4900):
        shop.pages[ASKED] = {"cents": cents}
        check_again(world, stuck)
        versions.append(view_of(stuck).version)
    assert [version - versions[0] for version in versions] == [0, 0, 1, 1, 2, 3]
    assert evidence(world, stuck).result == "pass"


def test_check_again_needs_a_role_and_a_probe(world, shop, stuck):
    service.check_again(actor=world.approver, run=stuck)
    for actor in (world.auditor, world.outsider):
        with pytest.raises(Refused, match="operator role"):
            service.check_again(actor=actor, run=stuck)
    with pytest.raises(Refused, match="no probe"):
        service.check_again(actor=world.operator, run=Worker(world, "other").start().run)


def test_a_grant_waits_for_a_read_that_began_after_the_decision(world, shop, stuck, monkeypatch):
    probe, decided = service.probe, []

    def resumed_meanwhile(*arguments, **options):
        seen = probe(*arguments, **options)
        if decided:
            worker, grant = decided[0]
            assert offers(worker) == []
            with pytest.raises(Refused, match="cannot be claimed yet"):
                worker.claim(grant)
        else:
            decided.append(resume(world, stuck))
        return seen

    monkeypatch.setattr(service, "probe", resumed_meanwhile)
    check_again(world, stuck)
    assert len(shop.requests) == 3
    assert decided[0][0].claim().epoch == 2


def test_a_price_that_changed_after_the_review_blocks_before_any_worker_starts(world, shop, stuck):
    worker, _ = resume(world, stuck)
    shop.pages[ASKED] = {"cents": 5200}
    assert offers(worker) == []
    world.ask()
    grant = world.assessment(stuck).run.grant
    assert (offers(worker), grant.status, world.counts()) == ([], "failed", {"stuck_runs": 1})
    assert ("price:tea is now 5200" in grant.failure["reason"], world.last_entry().kind) == (True, "grant.failed")


def test_a_resume_by_policy_is_held_to_the_same_read(world, shop):
    shop.apply('resume = "when_ready"')
    worker = Worker(world).start(**RELIES)
    shop.pages[ASKED] = {"cents": 5200}
    world.wait(minutes=5)
    resuming.resume_ready_runs()
    assert offers(worker) == []
    world.ask()
    assert (offers(worker), world.blockers(worker.run)) == ([], {"evidence": "fail"})


def test_a_grant_that_waits_long_is_not_offered_on_an_old_fact(world, shop, stuck):
    worker, _ = resume(world, stuck)
    world.ask()
    world.wait(minutes=20)
    assert (offers(worker), Run.objects.get().grant) == ([], "")
    world.ask()
    assert len(offers(worker)) == 1


def test_a_person_cannot_claim_ahead_of_the_read_either(world, shop):
    run = world.load(Journal().started().checkpoint(**RELIES))
    resume(world, run)
    with pytest.raises(Refused, match="cannot be claimed yet"):
        world.do(handoff.claim_by_hand, run)
    world.ask()
    assert world.do(handoff.claim_by_hand, run).grant


@pytest.mark.parametrize(("cents", "answer", "code"), [(4900, "go", ""), (5200, "refused", "evidence_changed")])
def test_an_approval_takes_effect_only_after_a_fresh_read(world, shop, cents, answer, code):
    shop.apply(tool="approval = true")
    worker = Worker(world).start(**RELIES)
    assert worker.ask().answer == "needs_approval"
    check_again(world, worker.run)
    shop.pages[ASKED] = {"cents": cents}
    approve(world, worker)
    assert (worker.poll().status, worker.ask().code) == ("pending", "probing")
    shop.refusal = 500, {}
    world.ask()
    assert (worker.ask().answer, "HTTP 500" in worker.poll().reason) == ("needs_approval", True)
    shop.refusal = None
    world.wait(seconds=5)
    world.ask()
    assert worker.poll().status == "granted"
    permit = worker.ask()
    assert (permit.answer, permit.code, len(world.action(worker.run, KEY).attempts)) == (answer, code, int(not code))


def test_an_error_is_never_a_pass_and_clears_by_itself(world, shop, stuck):
    shop.refusal = 500, {}
    check_again(world, stuck)
    assert (evidence(world, stuck).result, Run.objects.get().blockers) == ("unknown", "evidence")
    assert evidence(world, stuck).reasons[0] == "price:tea could not be read from shop: HTTP 500 Internal Server Error"
    shop.refusal = None
    world.wait(seconds=5)
    world.ask()
    assert (evidence(world, stuck).result, ProbeErrand.objects.count()) == ("pass", 0)


def test_neither_an_error_nor_a_report_hides_a_changed_value(world, shop, stuck):
    shop.pages[ASKED] = {"cents": 5200}
    check_again(world, stuck)
    shop.refusal = 500, {}
    check_again(world, stuck)
    world.load(Journal(start=world.now).add("fact.observed", name="price:tea", value=4900))
    assert evidence(world, stuck).result == "fail"


def test_a_grant_whose_facts_stay_unreadable_returns_to_the_queue(world, shop, stuck):
    worker, _ = resume(world, stuck)
    shop.refusal = 503, {}
    for _ in range(3):
        assert (offers(worker), world.counts()) == ([], {})
        world.ask()
        world.wait(seconds=10)
    assert (world.assessment(stuck).run.grant.status, world.counts()) == ("failed", {"stuck_runs": 1})


def test_an_attested_error_leaves_the_fact_for_the_worker_to_show(world, shop, stuck):
    shop.refusal = 500, {}
    check_again(world, stuck)
    world.do(settling.attest, stuck, checks=["evidence"])
    assert evidence(world, stuck).result == "deferred"
    worker, _ = resume(world, stuck)
    world.ask()
    assert worker.claim(facts={"price:tea": 4900}).epoch == 2


def test_a_request_to_wait_delays_the_probe_and_blocks_nothing(world, shop, stuck):
    shop.refusal = 429, {"Retry-After": 30}
    check_again(world, stuck)
    assert (len(shop.requests), evidence(world, stuck).result) == (2, "pass")
    shop.refusal = None
    world.wait(seconds=30)
    world.ask()
    assert len(shop.requests) == 3


def test_a_secret_in_a_probed_value_is_not_stored(world, shop, stuck):
    shop.pages[ASKED] = {"cents": {"password": "hunter2-hunter2"}}
    check_again(world, stuck)
    assert evidence(world, stuck).result == "fail"
    assert not StoredRecord.objects.filter(data__contains="hunter2").exists()


def test_no_request_is_made_inside_a_transaction(world, shop, monkeypatch):
    probe, depths, outside = service.probe, [], len(connection.atomic_blocks)
    monkeypatch.setattr(
        service, "probe", lambda *a, **k: depths.append(len(connection.atomic_blocks)) or probe(*a, **k)
    )
    world.load(Journal().started().checkpoint(**RELIES))
    world.ask()
    assert depths == [outside]
