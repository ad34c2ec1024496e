import pytest

from recovery import models
from recovery.domain.errors import Refused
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
    assert everything() == [[], [], [], []]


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
