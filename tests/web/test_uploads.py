import io
import zipfile
from pathlib import Path

from django.core.files.uploadedfile import SimpleUploadedFile

from recovery.models import Action, Run
from tests.support.journals import interrupted
from tests.web.visitors import address

KILLED = Path(__file__).parents[1] / "data" / "samples" / "langgraph" / "approved_killed_after_effect"


def upload(visitor, *files, **typed):
    sent = [SimpleUploadedFile(name, data if isinstance(data, bytes) else data.encode()) for name, data in files]
    return visitor.open("import").press("Import files", files=sent, **typed)


def test_a_database_is_read_with_its_wal(operator):
    files = [(path.name, path.read_bytes()) for path in KILLED.glob("checkpoints.sqlite*")]
    page = upload(operator, *files, workflow="refunds")
    doubt = Action.objects.get(in_doubt=True)
    assert (doubt.workflow, doubt.tool, page.link("/runs/")) == ("refunds", "issue_refund", address("run", doubt.run))
    assert "Nothing new" in upload(operator, *files, workflow="refunds").text


def test_a_bad_file_is_named_with_its_line_and_the_others_are_stored(operator):
    bad = interrupted("bad").text + '{"type": 1}\n' + interrupted("bad").text
    page = upload(operator, ("good.jsonl", interrupted().text), ("bad.jsonl", bad), ("empty.jsonl", ""))
    assert (page.status, "bad.jsonl, line 4: workflow is missing" in page.text) == (400, True)
    assert ([run.name for run in Run.objects.all()], "recovery-upload" in page.text) == (["order-1042"], False)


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
    assert (page.status, page.element("import-workflow")["value"]) == (400, "refunds")


def test_only_an_operator_imports(world, auditor, operator):
    file = SimpleUploadedFile("journal.jsonl", interrupted().text.encode())
    assert auditor.client.post(address("import"), {"files": file}).status_code == 403
    assert (world.last_entry().refused, operator.client.put(address("import")).status_code) == (True, 405)
    assert not Run.objects.exists()
