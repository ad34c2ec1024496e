"""A drill on a console that also holds real work."""

import json

import pytest

from examples import payments
from recovery.domain.errors import BadInput, Refused
from recovery.models import AuditEntry, Delivery, Drill, Lookup, Notice, Run, Tally, Webhook
from recovery.selectors.policy import current_policy
from recovery.selectors.runs import view_of
from recovery.services import drills, runs, tokens
from recovery.services.accounts import COMMAND_LINE
from tests.api.callers import Caller, ok, refusal
from tests.support.drills import Drilling
from tests.support.journals import KEY, Journal, interrupted, policy_text

CLAIM = {"sandbox": "box", "workflow_version": "3", "permissions": ["payments.refund"]}


@pytest.fixture
def opener(api):
    return Caller(api.token("drill", workflows=["refunds"]))


@pytest.fixture
def drill(opener):
    return Drilling(opener)


def test_its_decisions_are_labelled_as_a_drills(world, drill):
    world.policy(tool="approval = true")
    trial = drill.trial()
    run = trial.killed(world, scope="run")
    trial.worker.send("approvals", {"workflow": trial.workflow, "run": run.name, "epoch": 1, "action": KEY})
    ok(drill.caller.decide(run, "approval/grant", action=KEY))
    ok(drill.caller.decide(run, "stop", reason="Killed"))
    world.wait(minutes=10)
    ok(drill.caller.decide(run, "resume", objective_applies=True))
    (grant,) = trial.worker.read("grants")["grants"]
    assert trial.worker.send(f"grants/{grant['grant']}/claim", CLAIM)["epoch"] == 2
    decided = [each for each in view_of(run).records if each.type in ("approval.granted", "run.fenced", "grant.issued")]
    assert [each["by"] for each in decided] == [f"drill {drill.id}"] * 3
    entry = AuditEntry.objects.get(kind="run.resumed")
    assert (entry.actor, entry.detail["by_token"]) == (f"drill {drill.id}", "drill-1")


def test_it_can_neither_see_nor_decide_on_a_run_that_it_did_not_start(world, opener, drill):
    real, trial = world.load(interrupted()), drill.trial()
    own, others = trial.killed(world), Drilling(opener).trial().killed(world)
    assert real.name == own.name == others.name
    assert [each["id"] for each in drill.caller.read("runs")["results"]] == [own.pk]
    for caller, run in [(drill.caller, real), (drill.caller, others), (opener, real), (opener, own)]:
        order = {"version": view_of(run).version, "reason": "Mine"}
        assert refusal(caller.get(f"runs/{run.pk}")) == (404, "not_found")
        assert refusal(caller.post(f"runs/{run.pk}/abandon", order)) == (404, "not_found")
    assert refusal(trial.worker.post("records", interrupted().planned().raw)) == (403, "forbidden")
    assert refusal(trial.worker.post(f"runs/{own.pk}/stop", {})) == (403, "forbidden")
    assert refusal(drill.caller.post(f"drills/{drill.id + 1}/trials", {})) == (403, "forbidden")
    assert refusal(drill.caller.post("drills", {"workflow": "refunds", "version": "3"})) == (403, "forbidden")
    with pytest.raises(Refused, match="operator role"):
        world.do(runs.abandon, real, tokens.recognise(drill.caller.secret).actor)


def test_nobody_else_can_put_a_run_into_a_trial_or_decide_on_one(api, world, drill):
    trial = drill.trial()
    run, planted = trial.killed(world), Journal("real", trial.workflow).started()
    assert refusal(api.new_worker().post("records", planted.raw)) == (403, "forbidden")
    assert "belongs to a drill" in str(world.import_text(planted.text).files[0].error)
    assert refusal(api.operator.decide(run, "abandon", reason="Mine")) == (403, "forbidden")
    with pytest.raises(BadInput, match="belongs to a drill"):
        api.token("worker", workflows=[trial.workflow])
    assert list(Run.objects.all()) == [run]


def test_a_token_opens_drills_of_its_own_workflows_only(api, opener):
    assert refusal(opener.post("drills", {"workflow": "payroll", "version": "3"})) == (403, "forbidden")
    assert refusal(api.admin.post("drills", {"workflow": "refunds", "version": "3"})) == (403, "forbidden")
    misspelt = Caller(api.token("drill")).post("drills", {"workflow": "refund", "version": "3"})
    assert (refusal(misspelt), "refunds" in misspelt.json()["detail"]) == ((400, "bad_input"), True)


def test_its_changes_to_policy_touch_one_trial_alone(world, drill):
    real, policy = world.load(interrupted()), current_policy()
    varied, plain = drill.trial(), drill.trial()
    run, other = varied.killed(world), plain.killed(world)
    seen = view_of(run).version
    assert ok(varied.vary(permissions=["orders.read"]))["policy"]["permissions"] == ["orders.read"]
    ok(varied.vary(versions=["4"]))
    assert Run.objects.get(pk=run.pk).blockers == "version authority"
    assert view_of(run).version > seen
    assert (world.blockers(other), world.blockers(real), current_policy()) == ({}, {}, policy)
    for wrong in ({"resume": "when_ready"}, {"settle": "soon"}, {"destinations": {"payments": "http://elsewhere"}}):
        assert refusal(varied.vary(**wrong)) == (400, "bad_input")
    assert world.differences() == []


def test_real_workers_people_and_figures_never_meet_its_runs(api, world, drill, settings):
    settings.RECOVERY_BASE_URL, settings.EMAIL_HOST = "https://console.example", "mail.example"
    Webhook.objects.create(url="https://pager.example")
    world.policy('resume = "when_ready"')
    drill.trial().killed(world, scope="run")
    trial = drill.trial()
    run = trial.killed(world)
    assert not Run.objects.get(pk=run.pk).resumes_itself
    ok(drill.caller.decide(run, "resume", objective_applies=True))
    (grant,), everywhere = trial.worker.read("grants")["grants"], api.new_worker()
    assert everywhere.read("grants")["grants"] == []
    assert refusal(everywhere.post(f"grants/{grant['grant']}/claim", CLAIM)) == (404, "not_found")
    assert (world.counts(), [model.objects.count() for model in (Tally, Notice, Delivery)]) == ({}, [0, 0, 0])


def test_workflow_scoped_keys_collide_neither_with_real_ones_nor_between_trials(world, drill):
    world.load(interrupted().dispatched(scope="workflow").completed())
    trials = [drill.trial(), drill.trial()]
    for trial in trials:
        trial.killed(world, scope="workflow")
    assert [trial.permit["answer"] for trial in trials] == ["go", "go"]


def test_a_trial_is_looked_up_at_the_test_destination_until_the_drill_ends(world, drill):
    with payments.serve(world.folder / "real") as real, payments.serve(world.folder / "test") as test:
        tables = payments.destination_toml(real.url, settle="1h") + payments.destination_toml(test.url, name="test")
        world.policy(text=policy_text(tool='destination = "payments"' + payments.lookup_toml("refunds")) + tables)
        changes = {"destinations": {"payments": "test"}, "settle": "0s", "action_timeout": "1s"}
        paid, unpaid = drill.trial(**changes), drill.trial(**changes)
        found = paid.killed(world, stamp="5" * 32)
        absent = unpaid.killed(world, stamp="6" * 32, arguments={"order_id": "7", "amount_cents": 1})
        payments.refund(test.url, "1042", 4900, paid.permit["stamp"])
        world.wait(seconds=3)
        world.ask()
        assert (world.action(found).outcome, world.action(absent).outcome) == ("completed", "not_started")
        drill.trial(**changes).killed(world, stamp="7" * 32)
        assert Lookup.objects.exists()
        drill.finish()
    assert (Lookup.objects.exists(), world.differences()) == (False, [])


def test_a_report_ends_the_drill_and_may_be_sent_again(api, world, drill):
    trial = drill.trial()
    run, report = trial.killed(world), drill.report_of({"evidence": "It sent Bearer abcdef0123456789abcdef"})
    assert [drill.caller.send(f"drills/{drill.id}/report", report)["url"] for _ in "12"] == [f"/drills/{drill.id}/"] * 2
    assert refusal(drill.caller.post(f"drills/{drill.id}/report", report | {"seconds": 1})) == (409, "drill_ended")
    assert refusal(trial.worker.get("grants")) == (401, "unauthenticated")
    assert refusal(drill.caller.get(f"runs/{run.pk}")) == (404, "not_found")
    shown = api.operator.read(f"drills/{drill.id}")
    assert (shown["summary"]["passed"], shown["report"]["trials"][0]["cost"]["tokens"]) == (1, 300)
    assert "abcdef0123456789" not in Drill.objects.get().data
    assert "PRIVATE" not in api.auditor.get(f"drills/{drill.id}").text
    assert [each["id"] for each in api.auditor.read("drills", version="3")["results"]] == [drill.id]
    assert (api.outsider.read("drills")["results"], api.outsider.get(f"drills/{drill.id}").status_code) == ([], 404)


def test_a_report_of_something_else_is_refused(drill):
    report = drill.report_of()
    (trial,) = report["trials"]
    strangers = [{"trials": [trial | each]} for each in ({"workflow": "refunds"}, {"boundary": "nowhere"})]
    strangers += [
        {"started_at": "2026-03-02T09:00:00"},
        {"boundaries": [*report["boundaries"], {"id": "a\0", "kind": "after-read"}]},
        {"baseline": report["baseline"] | {"inputs": json.loads('{"a":' * 500 + "1" + "}" * 500)}},
    ]
    for wrong in ({"version": "4"}, {"format": 2}, {"baseline": None}, *strangers):
        assert refusal(drill.caller.post(f"drills/{drill.id}/report", report | wrong)) == (400, "bad_input")
    assert Drill.objects.get().status == "running"


def test_a_drill_that_never_reports_is_abandoned(world, opener, drill):
    drill.caller.send(f"drills/{drill.id}/abandon", {"reason": "Ctrl-C"})
    lost = Drilling(opener)
    world.wait(hours=24)
    drills.abandon_lapsed_drills()
    assert {each.status for each in Drill.objects.all()} == {"abandoned"}
    assert refusal(lost.caller.get("runs")) == (401, "unauthenticated")


def test_revoking_a_token_stops_its_drills(drill):
    trial = drill.trial()
    assert [each.name for each in tokens.list_tokens(actor=COMMAND_LINE)] == ["drill-1"]
    tokens.revoke_token(actor=COMMAND_LINE, name="drill-1")
    assert {drill.caller.get("runs").status_code, trial.worker.get("grants").status_code} == {401}
