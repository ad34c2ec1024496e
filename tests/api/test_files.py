from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from recovery.models import Run
from tests.api.callers import ok, refusal
from tests.support.journals import interrupted, policy_text

SAMPLE = Path(__file__).parents[1] / "data/samples/agent-framework/approved-killed-after-effect"


def upload(caller, files, **fields):
    sent = [SimpleUploadedFile(name, content) for name, content in files.items()]
    return caller.client.post("/api/v1/imports", {"files": sent, **fields})


def test_an_upload_is_imported_once(api):
    files = {"journal.jsonl": interrupted().text.encode()}
    first, again = (ok(upload(api.operator, files))["files"][0] for _ in range(2))
    run = {"id": Run.objects.get().pk, "workflow": "refunds", "name": "order-1042"}
    assert (first["name"], first["runs"]) == ("journal.jsonl", [run])
    assert (first["new_records"], again["new_records"]) == (3, 0)


def test_a_frameworks_files_are_read_together(api):
    files = {path.name: path.read_bytes() for path in SAMPLE.glob("*-*-*.json")}
    ok(upload(api.operator, files, workflow="payouts", run="monday"))
    assert list(Run.objects.values_list("workflow", "name")) == [("payouts", "monday")]


@pytest.mark.parametrize("sample", ["langgraph/parallel_one_killed", "openai-agents/parallel-mixed-decisions"])
def test_a_frameworks_run_is_shown_with_its_arguments_only_to_those_who_may_see_them(api, sample):
    files = {path.name: path.read_bytes() for path in (SAMPLE.parents[1] / sample).glob("*.*")}
    del files["expected.json"]
    path = f"runs/{ok(upload(api.operator, files, workflow='payouts'))['files'][0]['runs'][0]['id']}"
    assert all(action["arguments"] for action in api.operator.read(path)["actions"])
    assert {"arguments" in action for action in api.auditor.read(path)["actions"]} == {False}


def test_old_runs_can_be_left_out(api):
    ok(upload(api.operator, {"journal.jsonl": interrupted().text.encode()}, since="2026-03-03"))
    assert not Run.objects.exists()


def test_a_bad_file_is_named_and_the_others_are_kept(api):
    files = {"bad.jsonl": (interrupted("bad").text + "{oops}\n").encode(), "good.jsonl": interrupted().text.encode()}
    response = upload(api.operator, files)
    assert refusal(response) == (400, "bad_input")
    assert response.json()["detail"].startswith("bad.jsonl, line 4")
    assert Run.objects.get().name == "order-1042"


def test_only_the_workflows_operator_imports(api):
    for caller in (api.approver, api.outsider, api.worker):
        assert refusal(upload(caller, {"journal.jsonl": interrupted().text.encode()})) == (403, "forbidden")
    assert not Run.objects.exists()


@pytest.mark.parametrize("content_type", ["application/json", "multipart/form-data"])
def test_an_import_needs_a_form(api, content_type):
    assert refusal(api.operator.post("imports", interrupted().text, content_type)) == (400, "bad_input")


def test_an_import_needs_its_length(api):
    assert refusal(api.operator.post("imports", "", **{"Transfer-Encoding": "chunked"})) == (411, "length_required")


def test_an_admin_applies_policy_as_toml_or_json(api):
    text = policy_text("retired = true")
    applied = ok(api.admin.post("policy", text, "application/x-www-form-urlencoded"))
    assert applied["changed"]
    assert api.admin.send("policy", {"text": text}) == {**applied, "changed": False}
    (source,) = api.admin.read("policy")["sources"]
    assert (source["text"], source["defines"], source["by"]) == (text, ["workflows.refunds"], "admin")


@pytest.mark.parametrize("text", ["[workflows.a]\nversons = []", "# fine\n# \0", b"# fine\n# \xff"])
def test_bad_policy_is_refused_with_its_line(api, text):
    assert api.admin.post("policy", text).json()["line"] == 2


def test_policy_is_for_an_admin_whose_token_is_not_narrowed(api, world):
    for caller in (api.operator, api.person(world.admin, workflows=["refunds"])):
        assert refusal(caller.get("policy")) == refusal(caller.post("policy", policy_text())) == (403, "forbidden")


def test_an_export_of_the_recovery_log_is_logged(api, world):
    run = world.load(interrupted())
    assert refusal(api.operator.post(f"runs/{run.pk}/recovery-log")) == (403, "forbidden")
    assert api.auditor.send(f"runs/{run.pk}/recovery-log")["original_run"] == run.name
    assert (world.last_entry().kind, world.last_entry().actor) == ("log.exported", "auditor")
