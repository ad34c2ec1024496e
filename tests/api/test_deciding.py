import pytest

from examples import payments
from recovery.api import deciding
from recovery.models import AuditEntry
from tests.api.callers import Caller, ok, refusal
from tests.support.journals import KEY, Journal, interrupted, policy_text

WHY = {"reason": "Checked by hand"}


@pytest.fixture
def run(api, world):
    return world.load(interrupted().dispatched())


def test_an_operator_settles_resumes_claims_and_gets_the_decision_file(api, world):
    evidence = [{"name": "order", "version": "7"}]
    run = world.load(Journal().started().checkpoint(evidence=evidence).dispatched())
    said = {"action": KEY, "disposition": "happened", "receipt": "re_9", "result": {"ok": True}, **WHY}
    assert ok(api.operator.decide(run, "dispose", **said))["run"]["verdict"] == "ready"
    assert world.last_entry().detail["by_token"]
    resumed = ok(api.operator.decide(run, "resume", objective_applies=True))["run"]
    (item,) = resumed["deferred"]
    claim = {"version": resumed["version"], "supplied": {item["id"]: item["expected"]}}
    grant = api.operator.send(f"runs/{run.pk}/claim", claim)["run"]["grant"]
    assert grant["status"] == "handed_off"
    path = f"grants/{grant['grant']}/decision-file"
    file = api.operator.get(path)
    assert (b"re_9" in file.content, "attachment" in file["Content-Disposition"]) == (True, True)
    assert [refusal(each.get(path))[0] for each in (api.auditor, api.outsider)] == [403, 404]


def test_a_risk_waits_for_a_second_person(api, world, run):
    made = ok(api.operator.decide(run, "dispose", action=KEY, disposition="did_not_happen", **WHY))
    assert made["run"]["actions"][0]["outcome"] == "outcome_unknown"
    path = f"proposals/{made['proposal']['id']}"
    seen = api.approver.read(path)
    assert (seen["by"], seen["evidence_moved"]) == ("operator", False)
    assert refusal(api.operator.post(f"{path}/second", {"version": seen["version"]})) == (403, "forbidden")
    after = api.approver.send(f"{path}/second", {"version": seen["version"]})["run"]
    assert (after["actions"][0]["outcome"], after["proposals"]) == ("not_started", [])


def test_a_proposal_can_be_declined(api, run):
    made = ok(api.operator.decide(run, "dispose", action=KEY, disposition="skip", **WHY))
    api.approver.send(f"proposals/{made['proposal']['id']}/decline", {"version": made["run"]["version"], **WHY})
    assert [row["status"] for row in api.approver.read("proposals", run=run.pk)["results"]] == ["declined"]


def test_an_approver_renews_grants_revokes_and_denies(api, world):
    world.policy(tool="approval = true")
    run = world.load(interrupted().planned())
    world.wait(hours=2)

    def after(verb):
        return ok(api.approver.decide(run, f"approval/{verb}", action=KEY, **WHY))["run"]["actions"][0]

    assert refusal(api.approver.decide(run, "approval/grant", action=KEY)) == (409, "expired")
    assert after("renew")["request"]["status"] == "pending"
    assert after("grant")["outcome"] == "not_started"
    assert after("revoke")["outcome"] == "awaiting_approval"
    assert after("deny")["outcome"] == "rejected"


def test_an_operator_refreshes_stops_and_starts_anew(api, run):
    assert ok(api.operator.decide(run, "refresh"))["run"]["grant"]["kind"] == "refresh"
    assert ok(api.operator.decide(run, "stop", **WHY))["run"]["grant"]["status"] == "cancelled"
    replaced = ok(api.operator.decide(run, "new-run", name="second try", **WHY))
    assert api.operator.read(f"runs/{replaced['successor']['id']}")["parent"] == run.name


def test_an_operator_attests_and_acknowledges(api, world):
    journal = Journal().started().checkpoint(exceptions=["Totals differ"])
    run = world.load(journal.dispatched().completed().dispatched().completed(receipt="re_2"))
    ok(api.operator.decide(run, "attest", checks=["next_action"], **WHY))
    assert ok(api.operator.decide(run, "acknowledge", action=KEY, flag="duplicate", **WHY))["run"]["verdict"] == "ready"


def test_a_repair_names_its_damage(api, world):
    run = world.load(interrupted().add("usage", turns=1).add("usage", turns=2, seq=3))
    (damage,) = api.operator.read(f"runs/{run.pk}")["damage"]
    made = ok(api.operator.decide(run, "repair", damage=damage["id"], keep=damage["rivals"][0], **WHY))
    assert made["proposal"]["decision"]["discard"] == damage["rivals"][1:]


def test_an_operator_gives_a_window_and_asks_again(api, world):
    with payments.serve(world.folder / "ledger.sqlite") as service:
        tool = 'destination = "payments"' + payments.lookup_toml("refunds")
        world.policy(text=policy_text(tool=tool) + payments.destination_toml(service.url, settle="5m"))
        run = world.load(interrupted().dispatched(stamp="5" * 32))
        window = {"since": "2026-03-02T10:00:00+01:00", "until": "2026-03-02T09:10:00Z"}
        given = ok(api.operator.decide(run, "window", action=KEY, **window))["run"]["actions"][0]["window"]
        assert given == ["2026-03-02T09:00:00Z", window["until"]]
        api.operator.send(f"runs/{run.pk}/ask-again", {"action": KEY})
        world.ask()
    assert [each["answer"] for each in api.operator.read(f"runs/{run.pk}")["actions"][0]["lookups"]] == ["absent"]


def test_a_decision_on_old_evidence_is_refused(api, world, run):
    seen = api.operator.read(f"runs/{run.pk}")["version"]
    world.load(interrupted().dispatched().completed())
    assert refusal(api.operator.post(f"runs/{run.pk}/abandon", {"version": seen, **WHY})) == (409, "stale")


@pytest.mark.parametrize("route", [str(each.pattern) for each in deciding.routes if "ask" not in str(each.pattern)])
def test_every_decision_names_a_version_and_no_worker_makes_one(api, run, route):
    made = ok(api.operator.decide(run, "dispose", action=KEY, disposition="skip", **WHY))
    path = route.replace("<int:id>", str(run.pk if route.startswith("runs") else made["proposal"]["id"]))
    assert "`version`" in api.operator.post(path, {}).json()["detail"]
    for caller in (api.worker, api.monitor):
        assert refusal(caller.post(path, {"version": made["run"]["version"], **WHY})) == (403, "forbidden")


def test_a_misspelt_field_is_refused(api, run):
    response = api.operator.decide(run, "dispose", action=KEY, disposition="undone", agian=True, **WHY)
    assert "agian" in response.json()["detail"]


def test_a_wrong_role_is_refused_and_logged(api, run):
    assert refusal(api.admin.decide(run, "abandon", **WHY)) == (403, "forbidden")
    assert AuditEntry.objects.filter(actor="admin", kind="run.abandoned", refused=True).exists()


@pytest.mark.parametrize("content_type", ["application/json", "application/x-www-form-urlencoded"])
def test_a_browser_decides_only_with_its_csrf_token(api, world, run, content_type):
    browser = Caller()
    browser.client.force_login(world.user(world.operator.name))
    browser.get("docs")
    path, body = f"runs/{run.pk}/abandon", {"version": browser.read(f"runs/{run.pk}")["version"], **WHY}
    assert refusal(browser.post(path, body, content_type)) == (403, "forbidden")
    csrf = {"X-CSRFToken": browser.client.cookies["csrftoken"].value}
    assert ok(browser.post(path, body, content_type, **csrf))["run"]["state"] == "closed"
