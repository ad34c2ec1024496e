import pytest
from django.db import connection

from recovery import models
from recovery.domain.errors import Refused
from recovery.readers.choices import Choices
from recovery.selectors.runs import view_of
from recovery.services import imports
from tests.support.journals import Journal, interrupted


def everything():
    tables = (models.Run, models.Action, models.StoredRecord, models.AuditEntry)
    return [list(table.objects.order_by("id").values()) for table in tables]


def test_importing_twice_changes_nothing(world):
    journal = interrupted().dispatched()
    world.load(journal)
    before = everything()
    world.wait(seconds=5)
    world.load(journal)
    assert everything() == before


def test_nothing_of_a_bad_file_is_stored_even_after_several_appends(world, monkeypatch):
    monkeypatch.setattr(imports, "RECORDS_PER_APPEND", 2)
    (file,) = world.import_text(interrupted().dispatched().add("action.exploded").text).files
    assert "line 5" in file.problem
    assert "action.exploded" in file.problem
    *stored, entries = everything()
    assert (stored, [entry["refused"] for entry in entries]) == ([[], [], []], [True])


def test_only_an_operator_of_the_workflow_imports(world):
    with pytest.raises(Refused, match="operator role"):
        world.import_text(interrupted().text, actor=world.auditor)
    (file,) = world.import_text(Journal(workflow="payroll").started().text + interrupted().text, world.outsider).files
    assert file.error.code == "forbidden"
    assert not models.Run.objects.exists()
    assert world.last_entry().refused


def test_a_torn_file_marks_all_its_runs_until_a_whole_ending_arrives(world):
    world.policy()
    other, journal = interrupted("other"), interrupted()
    run, bystander = world.load(journal), world.load(other)
    before = other.text + journal.text
    whole = other.text + journal.add("usage", turns=1).text
    world.import_text(whole[:-20])
    assert world.blockers(run) == world.blockers(bystander) == {"history": "unknown"}
    world.import_text(before)
    assert world.blockers(run) == {"history": "unknown"}, "cutting the torn line off supplies nothing"
    world.import_text(whole)
    assert world.blockers(run) == world.blockers(bystander) == {}


def test_a_whole_copy_mends_a_torn_one_that_is_read_after_it(world):
    text = interrupted("other").text + interrupted().add("usage", turns=1).text
    (world.folder / "a.jsonl").write_text(text)
    (world.folder / "b.jsonl").write_text(text[:-20])
    imports.import_paths(actor=world.operator, paths=[world.folder])
    assert not any("history" in world.blockers(run) for run in models.Run.objects.all())


def test_only_news_moves_the_version(world):
    journal = interrupted().add("fact.observed", name="price", value=1)
    run = world.load(journal)
    version = view_of(run).version
    journal.add("heartbeat").add("health.sample", component="host", healthy=True)
    world.load(journal.add("fact.observed", name="price", value=1))
    assert view_of(run).version == version
    world.load(journal.add("fact.observed", name="price", value=2))
    assert view_of(run).version > version


def test_a_run_that_is_stored_already_gets_its_old_records_despite_since(world):
    journal = interrupted()
    run = world.load(journal)
    (world.folder / "more.jsonl").write_text(journal.dispatched().text + interrupted("old").text)
    report = imports.import_paths(actor=world.operator, paths=[world.folder], choices=Choices(since=world.now))
    assert list(models.Run.objects.all()) == [run]
    assert world.counts()["unknown"] == 1
    assert report.warnings == ["1 run was last active before the date that was given, and left out"]


def test_small_files_share_their_queries_and_keep_their_own_reports(world, django_assert_max_num_queries):
    for number in range(40):
        (world.folder / f"{number:02}.jsonl").write_text(interrupted(f"run-{number // 2}").text)
    (world.folder / "20-bad.jsonl").write_text(interrupted("bad").add("action.exploded").text)
    actor = world.operator
    with django_assert_max_num_queries(140):  # Four for each file's entry in the audit log.
        report = imports.import_paths(actor=actor, paths=[world.folder])
    assert [file.new_records for file in report.files if not file.error] == [3, 0] * 20
    assert models.Run.objects.count() == models.AuditEntry.objects.filter(kind="import", refused=False).count() == 20


def test_no_transaction_is_open_while_files_are_read(world):
    depths, outside = {}, len(connection.atomic_blocks)

    def note(stage, done, total):
        depths.setdefault(stage, set()).add(len(connection.atomic_blocks))

    (world.folder / "a.jsonl").write_text(interrupted().text)
    imports.import_paths(actor=world.operator, paths=[world.folder], progress=note)
    assert depths["reading"] == {outside}
    assert max(depths["storing"]) > outside


def test_a_failure_while_storing_leaves_nothing_of_the_file(world, monkeypatch):
    def fail(stage, done, total):
        if stage == "storing" and done:
            raise KeyboardInterrupt

    monkeypatch.setattr(imports, "RECORDS_PER_APPEND", 2)
    (world.folder / "a.jsonl").write_text(interrupted("a").text + interrupted("b").text)
    with pytest.raises(KeyboardInterrupt):
        imports.import_paths(actor=world.operator, paths=[world.folder], progress=fail)
    assert not models.StoredRecord.objects.exists()
