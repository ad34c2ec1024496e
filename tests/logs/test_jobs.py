import json
import sys
import time
from datetime import timedelta

import pytest
from django.db import connection

from recovery.domain.exporting import Order, View
from recovery.models import AuditEntry, Export, ExportPart, RoleAssignment, User
from recovery.selectors.sampling import chosen_entries
from recovery.services import runs
from recovery.services.exporting import jobs
from recovery.services.leases import Lease
from tests.api.callers import Callers, refusal
from tests.logs.stories import cleared, paid, rows
from tests.support.journals import START
from tests.support.sealed import verified


@pytest.fixture
def api(world):
    world.load(paid(1, "re_1"), paid(2, "re_2"))
    return Callers(world)


def test_a_small_export_is_ready_at_once_and_only_its_maker_gets_it(api, world):
    made = api.auditor.send("exports", {"effects": True, "since": "2026-03-02", "references": ["re_2", "re_9"]})
    assert (made["status"], made["contents"]["effects"], made["contents"]["misses"]) == ("ready", 1, ["re_9"])
    entries = AuditEntry.objects.count()
    assert [row["receipt"] for row in rows(api.auditor.get(f"exports/{made['id']}/file").getvalue())] == ["re_2"]
    signed = verified(api.auditor.get(f"exports/{made['id']}/signature").content).statements
    assert (signed["files"], AuditEntry.objects.count()) == ({"effects.csv": made["contents"]["sha256"]}, entries)
    assert refusal(api.person(cleared(world)).get(f"exports/{made['id']}/file")) == (404, "not_found")
    assert refusal(api.operator.post("exports", {})) == (403, "forbidden")


@pytest.mark.parametrize(
    "order",
    [
        {"since": "March"},
        {"since": "2026-03-02", "until": "2026-03-01"},
        {"format": "html", "effects": True},
        {"workflow": "refund"},
        {"references": []},
        {"runs": "all"},
    ],
)
def test_a_bad_order_is_refused_and_leaves_nothing(api, order):
    assert (refusal(api.auditor.post("exports", order)), Export.objects.count()) == ((400, "bad_input"), 0)


def test_a_large_export_waits_for_a_worker_survives_its_death_and_expires(api, world, monkeypatch):
    monkeypatch.setattr(jobs, "FEW_RUNS", 1)
    monkeypatch.setattr(jobs, "PART_BYTES", 500)
    id = api.auditor.send("exports", {})["id"]
    assert refusal(api.auditor.get(f"exports/{id}/file")) == (409, "not_ready")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(jobs, "_json", lambda _: sys.exit())
        jobs.make_export(id)
    progress = api.auditor.read(f"exports/{id}")
    assert (progress["status"], progress["total"] > 0, jobs.wake_due_exports()) == ("running", True, [])
    world.wait(minutes=3)
    assert jobs.wake_due_exports() == [id]
    jobs.make_export(id)
    assert verified(api.auditor.get(f"exports/{id}/file").getvalue()).statements["recovery_logs"] == 2
    world.wait(hours=25)
    jobs.wake_due_exports()
    assert not ExportPart.objects.exists()


def test_a_file_is_withheld_from_whoever_holds_less_than_its_maker_did(api, world):
    whole, narrow = api.person(cleared(world)), api.person(cleared(world), workflows=["payroll"])
    path = f"exports/{whole.send('exports', {})['id']}/file"
    assert (whole.get(path).status_code, narrow.get(path).status_code) == (200, 403)
    User.objects.update(sees_arguments=False)
    assert refusal(whole.get(path)) == (403, "forbidden")
    User.objects.update(sees_arguments=True)
    RoleAssignment.objects.update(workflow="refunds")
    assert refusal(whole.get(path)) == (403, "forbidden")


def test_a_poller_gets_each_entry_once_and_comes_to_rest(api, world):
    world.do(runs.abandon, world.load(paid(3, "re_3")))
    cursor, indexes = 0, []
    for _ in range(20):
        answer = api.auditor.post("audit/feed", {"cursor": cursor, "limit": 4})
        lines = [json.loads(line) for line in answer.content.splitlines()]
        indexes += [line["index"] for line in lines if "index" in line]
        cursor, last = int(answer["Next-Cursor"]), cursor
    assert indexes == list(range(cursor)) and cursor == last == api.auditor.read("audit/status")["size"]
    assert AuditEntry.objects.filter(kind="log.feed_read").exists()
    assert refusal(api.operator.post("audit/feed", {})) == refusal(api.operator.get("audit/status"))


def test_the_audit_list_pages_by_time_through_equal_times(api):
    page, seen = api.auditor.read("audit", limit=1), []
    while page["next"]:
        seen += [each["entry"] for each in page["results"]]
        page = api.auditor.client.get(page["next"]).json()
    assert [*seen, page["results"][0]["entry"]] == list(AuditEntry.objects.order_by("-id").values_list("pk", flat=True))


@pytest.mark.parametrize(
    ("order", "index"),
    [
        (Order(until=START + timedelta(days=1)), "entries_by_time"),
        (Order(by="Operator"), "entries_of_a_person"),
        (Order(workflow="refunds", since=START), "entries_of_a_workflow"),
        (Order(kind="run.resumed"), "entries_of_a_kind"),
        (Order(view=View.REFUSALS), "refusals"),
        (Order(view=View.ACCEPTED_RISKS), "risky_entries"),
        (Order(view=View.SELF_APPROVALS), "self_approvals"),
        (Order(workflow="refunds", by="operator"), "entries_of_both"),
        (Order(view=View.ACCEPTED_RISKS, workflow="refunds"), "risky_entries_by_workflow"),
        (Order(view=View.REFUSALS, by="operator"), "refusals_by_person"),
        (Order(view=View.DUPLICATES), "entries_of_a_kind"),
    ],
)
def test_each_filter_reads_its_own_index_in_order(world, order, index):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL plans by the size of a table")
    plan = chosen_entries(world.auditor, order)[:51].explain()
    assert f"INDEX {index}" in plan and "TEMP B-TREE" not in plan


@pytest.mark.slow
def test_a_lease_outlasts_a_stage_that_reports_no_progress(transactional_db, monkeypatch):
    monkeypatch.setattr(jobs, "RENEWAL_SECONDS", 0.01)
    export = Export.objects.create(user=User.objects.create(username="auditor"), lease="mine")
    with jobs._renewed(Lease(export)):
        for _ in range(3000):
            time.sleep(0.01)
            if Export.objects.get().is_running:
                break
    assert Export.objects.get().is_running
