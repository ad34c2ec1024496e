import json

import pytest

from recovery.models import Run, StoredRecord
from recovery.services import approvals, runs
from tests.api.callers import Caller, ok, refusal
from tests.support.journals import KEY, Journal, interrupted

PLACE = {"workflow": "refunds", "run": "order-1042", "epoch": 1}
REPORT = {"sandbox": "box-2", "workflow_version": "3", "permissions": ["payments.refund"]}


@pytest.mark.parametrize(
    "content_type",
    ["application/json", "application/x-ndjson", "application/jsonl", "application/x-www-form-urlencoded", ""],
)
@pytest.mark.parametrize(
    "write",
    [lambda j: j.text, lambda j: j.text.replace("\n", ""), lambda j: json.dumps(j.raw, indent=2)],
    ids=["lines", "lines as curl -d joins them", "array"],
)
def test_records_are_read_whatever_their_content_type(api, content_type, write):
    answer = ok(api.worker.post("records", write(interrupted()), content_type))
    assert answer["stored"] == 3
    assert answer["runs"][0].items() >= {**PLACE, "fenced": False, "read_only_tools": ["read_order"]}.items()


def test_a_repeated_batch_stores_nothing(api):
    assert [api.worker.send("records", interrupted().raw)["stored"] for _ in range(2)] == [3, 0]


@pytest.mark.parametrize("bad", ['{"workflow": "refunds"}\n', "{oops}\n", '{"workflow": "ref', "\0\n"])
def test_a_bad_line_is_named_and_nothing_is_stored(api, bad):
    response = api.worker.post("records", interrupted().text + bad)
    assert refusal(response) == (400, "bad_input")
    assert response.json()["line"] == 4
    assert response.json()["detail"].startswith("line 4: ")
    assert not StoredRecord.objects.exists()


def test_a_permit_is_given_once_and_then_answered_with_the_receipt(api):
    journal = interrupted().dispatched()
    permit = api.worker.send("permits", journal.raw)
    assert (permit["answer"], permit["action"], permit["hold"]["epoch"]) == ("go", KEY, 1)
    assert permit["stamp"] and permit["send_within"] > 0
    again = api.worker.send("permits", journal.completed(result={"ok": True}).dispatched().raw[-2:])
    assert (again["answer"], again["receipt"], again["result"]) == ("already_done", "re_1", {"ok": True})


def test_a_worker_waits_for_an_approval(api, world):
    world.policy(tool="approval = true")
    journal = interrupted()
    api.worker.send("records", journal.raw)
    question = {**PLACE, "action": KEY, "records": journal.planned().raw[-1:]}
    assert api.worker.send("approvals", question)["status"] == "pending"
    world.do(approvals.grant_approval, Run.objects.get(), world.approver, key=KEY)
    assert api.worker.send("approvals", question)["status"] == "granted"
    assert api.worker.send("permits", journal.dispatched().raw[-1])["answer"] == "go"


def test_a_bad_queued_record_is_named(api):
    response = api.worker.post("approvals", {**PLACE, "action": KEY, "records": [interrupted().raw[0], {}]})
    assert response.json()["detail"] == "`records`: item 2: `workflow` is missing"


def test_one_worker_claims_a_grant_and_the_old_one_is_fenced(api, world):
    api.worker.send("records", interrupted().raw)
    assert not api.worker.send("heartbeats", PLACE)["fenced"]
    world.wait(minutes=30)
    world.do(runs.resume, Run.objects.get(), objective_applies=True)
    winner, loser = api.new_worker("winner-0123456789"), api.new_worker("loser-01234567890")
    assert winner.read("grants", version="2") == {"grants": []}
    assert api.new_worker(workflows=["payroll"]).read("grants") == {"grants": []}
    (offer,) = winner.read("grants", workflow="refunds", version="3")["grants"]
    path = f"grants/{offer['grant']}/claim"
    briefing = winner.send(path, REPORT)
    assert (briefing["grant"], briefing["epoch"], briefing["hold"]["fenced"]) == (offer["grant"], 2, False)
    assert winner.send(path, REPORT) == briefing
    assert refusal(loser.post(path, REPORT)) == (409, "already_claimed")
    assert api.worker.send("heartbeats", PLACE)["fenced"]


def test_a_restarted_process_is_refused(api):
    api.worker.send("records", interrupted().raw)
    assert refusal(api.new_worker("another-0123456789").post("records", interrupted().raw)) == (409, "run_exists")


@pytest.mark.parametrize("process", ["", "short", "x" * 201])
def test_a_permit_needs_a_fit_process_header(api, process):
    response = api.new_worker(process).post("permits", interrupted().dispatched().raw)
    assert refusal(response) == (400, "bad_input")


def test_a_worker_touches_no_other_workflow(api):
    other = interrupted(workflow="payroll").dispatched()
    for response in (
        api.worker.post("records", other.raw),
        api.worker.post("permits", other.raw),
        api.worker.post("heartbeats", {**PLACE, "workflow": "payroll"}),
        api.worker.post("approvals", {**PLACE, "workflow": "payroll", "action": KEY}),
        api.worker.get("grants", workflow="payroll"),
    ):
        assert refusal(response) == (403, "forbidden")
    assert not Run.objects.exists()


def test_a_monitor_sends_observations_only(api):
    api.worker.send("records", interrupted().raw)
    assert api.monitor.send("records", Journal().add("fact.observed", name="price", value=3).raw)["stored"] == 1
    assert refusal(api.monitor.post("records", interrupted("other").raw)) == (403, "forbidden")
    for path in ("permits", "approvals", "heartbeats", "grants/gr-1/claim"):
        assert refusal(api.monitor.post(path, PLACE)) == (403, "forbidden")
    assert refusal(api.monitor.get("grants")) == (403, "forbidden")


def test_a_person_cannot_write_as_a_worker(api):
    assert refusal(api.operator.post("records", interrupted().raw)) == (403, "forbidden")
    browser = Caller()
    browser.client.force_login(api.world.user("operator"))
    assert refusal(browser.post("records", interrupted().raw)) == (401, "unauthenticated")


def test_a_workers_request_costs_one_query_of_its_own(api, django_assert_num_queries):
    worker = api.worker
    with django_assert_num_queries(1):
        response = worker.post("records", [])
    assert ok(response) == {"stored": 0, "runs": []}
    assert not response.cookies
