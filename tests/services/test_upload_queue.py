import tempfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError

from recovery.domain.errors import BadInput, Refused
from recovery.models import Run, Upload, UploadPart
from recovery.readers import files as reading
from recovery.readers import limits
from recovery.readers.choices import Choices
from recovery.services import import_jobs, imports, leases, upload_parts, upload_queue
from tests.support.journals import interrupted

SECRET = "hunter2-very-secret"
JOURNAL = interrupted().dispatched(arguments={"password": SECRET}).text


class Killed(BaseException):
    pass


def send(world, files=None, **options):
    given = [SimpleUploadedFile(name, text.encode()) for name, text in files or [("a.jsonl", JOURNAL)]]
    return upload_queue.queue_upload(**{"actor": world.operator, "files": given, "choices": Choices(), **options})


def work(world, upload):
    """As a worker that got no message would, once the sweep has sent another."""
    world.wait(seconds=leases.MESSAGE_LIFE.seconds)
    for pk in upload_queue.wake_due_uploads():
        upload_queue.import_upload(pk)
    upload.refresh_from_db()
    return upload


def kill_the_worker(upload, monkeypatch):
    def die(self):
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(imports.Import, "store", die)
        upload_queue.import_upload(upload.pk)


def is_erased(upload):
    return upload.finished_at and not upload.salt and not UploadPart.objects.exists()


def test_each_file_is_reported_and_the_bytes_are_never_kept_in_clear(world, monkeypatch, tmp_path_factory):
    temporary = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setattr(upload_parts, "PART_BYTES", 200)
    upload = send(world, [("a.jsonl", JOURNAL), ("a.jsonl", interrupted("other").text), ("empty", "")])
    waiting = b"".join(bytes(part.data) for part in upload.parts.order_by("number"))
    assert len(waiting) > len(JOURNAL)
    assert SECRET.encode() not in waiting

    files = work(world, upload).summary.files
    assert [(file.name, file.new_records) for file in files] == [("empty", 0), ("a.jsonl", 4), ("(2)/a.jsonl", 3)]
    assert "the file is empty" in files[0].problem
    assert sorted(upload.first_runs) == sorted(Run.objects.values_list("pk", flat=True))
    assert "[workflows.refunds.tools.issue_refund]" in upload.draft
    assert is_erased(upload)
    assert list(temporary.iterdir()) == []


def test_a_draft_alone_stores_no_run(world):
    assert "issue_refund" in work(world, send(world, only_draft=True)).draft
    assert not Run.objects.exists()


def test_a_killed_worker_s_upload_is_taken_over_when_its_lease_ends(world, monkeypatch):
    upload = send(world)
    kill_the_worker(upload, monkeypatch)
    upload_queue.import_upload(upload.pk)
    assert not work(world, upload).finished_at, "a doubled message does not break the lease"
    world.wait(seconds=leases.LEASE.seconds)
    assert is_erased(work(world, upload))
    assert world.counts()["unknown"] == 1


def test_an_upload_that_keeps_killing_workers_is_given_up_and_erased(world, monkeypatch):
    upload = send(world)
    for _ in range(upload_queue.MAX_TRIES):
        kill_the_worker(upload, monkeypatch)
        world.wait(seconds=leases.LEASE.seconds)
    assert "workers stopped" in work(world, upload).error
    assert is_erased(upload)


def failing_with(error):
    def store(self):
        raise error

    return store


def test_an_unexpected_error_ends_the_upload_at_once(world, monkeypatch):
    monkeypatch.setattr(imports.Import, "store", failing_with(RuntimeError()))
    upload = work(world, send(world))
    assert upload.error == import_jobs.UNEXPECTED
    assert is_erased(upload)


def test_an_upload_outlasts_a_database_that_is_away(world, monkeypatch):
    upload = send(world)
    with monkeypatch.context() as patch, pytest.raises(OperationalError):
        patch.setattr(imports.Import, "store", failing_with(OperationalError()))
        upload_queue.import_upload(upload.pk)
    world.wait(seconds=leases.LEASE.seconds)
    assert is_erased(work(world, upload))
    assert Run.objects.count() == 1


def test_a_reader_s_fault_costs_only_its_file_and_quotes_nothing_of_it(world, monkeypatch, caplog):
    read = reading.read_journal

    def faulty(path, *given, **options):
        yield from read(path, *given, **options)
        if path.name == "a.jsonl":
            raise KeyError(SECRET)

    monkeypatch.setattr(reading, "read_journal", faulty)
    upload = work(world, send(world, [("a.jsonl", JOURNAL), ("b.jsonl", interrupted("other").text)]))
    assert upload.summary.files[0].problem.startswith("a.jsonl: reading it failed unexpectedly (KeyError)")
    assert [run.name for run in Run.objects.all()] == ["other"]
    assert SECRET not in upload.report + caplog.text


def test_the_database_alone_does_not_open_an_upload(world, settings):
    upload = send(world)
    settings.SECRET_KEY = "another machine's"
    assert "RECOVERY_SECRET_KEY" in work(world, upload).error
    assert is_erased(upload)


def test_an_upload_that_never_finished_arriving_is_erased(world):
    send(world)
    Upload.objects.update(due_at=None)
    world.wait(hours=1)
    assert upload_queue.wake_due_uploads() == []
    assert not UploadPart.objects.exists()


def test_a_role_that_is_gone_by_the_time_of_the_import_counts(world):
    upload = send(world)
    upload.user.roles.all().delete()
    assert "operator role" in work(world, upload).error
    assert not Run.objects.exists()


def test_a_wrong_role_or_size_is_refused_before_anything_is_kept(world, monkeypatch):
    with pytest.raises(Refused):
        send(world, actor=world.auditor)
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 100)
    with pytest.raises(BadInput, match="limit of 100 bytes"):
        send(world)
    assert not Upload.objects.exists()
