import io
import zipfile
from pathlib import Path

from django.core.files.uploadedfile import SimpleUploadedFile

from recovery.models import Action, Run, Upload
from recovery.readers import limits
from recovery.readers.policy import parse_policy_text
from recovery.services import upload_queue
from tests.support.journals import interrupted
from tests.web.visitors import Visitor, address

KILLED = Path(__file__).parents[1] / "data" / "samples" / "langgraph" / "approved_killed_after_effect"


def upload(visitor, *files, button="Import files", **typed):
    sent = [SimpleUploadedFile(name, data if isinstance(data, bytes) else data.encode()) for name, data in files]
    page = visitor.open("import").press(button, files=sent, **typed)
    if page.status != 200:
        return page
    assert "Waiting for a worker" in page.text
    upload_queue.import_upload(pk := Upload.objects.latest("id").pk)
    return visitor.open("upload", pk)


def test_a_database_is_read_with_its_wal(operator):
    files = [(path.name, path.read_bytes()) for path in KILLED.glob("checkpoints.sqlite*")]
    page = upload(operator, *files, workflow="refunds")
    doubt = Action.objects.get(in_doubt=True)
    assert (doubt.workflow, doubt.tool, page.link("/runs/")) == ("refunds", "issue_refund", address("run", doubt.run))
    assert "Nothing new" in upload(operator, *files, workflow="refunds").text


def test_a_bad_file_is_named_with_its_line_and_the_others_are_stored(operator):
    bad = interrupted("bad").text + '{"type": 1}\n' + interrupted("bad").text
    page = upload(operator, ("good.jsonl", interrupted().text), ("bad.jsonl", bad), ("empty.jsonl", ""))
    assert "bad.jsonl, line 4: workflow is missing" in page.text
    assert ([run.name for run in Run.objects.all()], ".scratch" in page.text) == (["order-1042"], False)


def test_an_archive_is_unpacked(operator):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("runs/one.jsonl", interrupted().text)
    assert upload(operator, ("runs.zip", data.getvalue())).status == 200
    assert Run.objects.count() == 1


def test_no_file_is_lost_to_its_name(operator):
    names = ["journal.jsonl", "journal.jsonl", "../up.jsonl", "é" * 200 + ".jsonl", "...", "(2)"]
    upload(operator, *((name, interrupted(f"run-{number}").text) for number, name in enumerate(names)))
    assert Run.objects.count() == len(names)


def test_an_upload_without_files_keeps_what_was_typed(operator):
    page = upload(operator, workflow="refunds")
    assert (page.status, page.element("id_workflow")["value"]) == (400, "refunds")


def test_only_an_operator_imports(world, auditor, operator):
    file = SimpleUploadedFile("journal.jsonl", interrupted().text.encode())
    assert auditor.client.post(address("import"), {"files": file}).status_code == 403
    assert (world.last_entry().refused, operator.client.put(address("import")).status_code) == (True, 405)
    assert not Run.objects.exists()


def test_a_policy_is_drafted_without_storing_a_run(operator):
    page = upload(operator, ("a.jsonl", interrupted().dispatched().text), button="Only draft a policy")
    assert "[workflows.refunds.tools.issue_refund]" in page.text
    draft = operator.client.get(page.link(f"{page.path}policy")).text
    assert list(parse_policy_text(draft).workflows["refunds"].tools) == ["issue_refund"]
    assert not Run.objects.exists()


def test_the_page_takes_a_date_and_rules_for_workflows(operator):
    files = [(path.name, path.read_bytes()) for path in KILLED.glob("checkpoints.sqlite*")]
    assert "is not a date" in upload(operator, *files, since="last week").text
    assert "1 run was last active before" in upload(operator, *files, since="2999-01-01").text
    upload(operator, *files)
    upload(operator, *files, workflow_prefixes=f"zzz=other\r\n{Run.objects.get().name[:3]}=refunds\r\n")
    assert Run.objects.filter(workflow="refunds").count() == 1


def test_a_report_is_only_for_its_maker(world, operator):
    page = upload(operator, ("a.jsonl", interrupted().text))
    other = Visitor(world.outsider).client
    assert [other.get(path).status_code for path in (page.path, f"{page.path}policy.toml")] == [404, 404]


def test_an_upload_past_the_limit_is_refused_unread(operator):
    operator.client.handler.enforce_csrf_checks = True
    response = operator.client.post(address("import"), {}, CONTENT_LENGTH=str(limits.MAX_UPLOAD_BYTES + 1))
    assert (response.status_code, "larger than the limit of 1 GiB" in response.text) == (413, True)
    assert operator.client.post(address("import"), {}).status_code == 403, "a smaller one still needs its token"


def test_a_large_upload_is_received_whole(operator, settings):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 10
    upload(operator, ("a.jsonl", interrupted("a").text), ("b.jsonl", interrupted("b").text))
    assert Run.objects.count() == 2
