import pytest

from recovery.domain.records import Own, Record
from recovery.domain.snapshots import Call, Shown, Snapshot, snapshot_record
from recovery.models import Run, Source
from recovery.services import polling, runs
from recovery.services.store import append
from tests.support.journals import interrupted
from tests.web.visitors import address


@pytest.fixture
def source(world, admin, settings):
    settings.RECOVERY_SOURCE_ROOTS = [str(world.folder)]
    admin.open("sources").press("Add source", name="<b>agents", location=world.folder, every="1h")
    return Source.objects.get()


def test_the_page_shows_the_last_success_and_the_last_error(world, admin, source):
    (world.folder / "a.jsonl").write_text(interrupted().add("action.exploded").text)
    polling.poll_source(source.pk)
    page = admin.open("sources")
    assert all(words in page.text for words in ("<b>agents", "Failing", "Last success: never", "a.jsonl, line 4"))
    (world.folder / "a.jsonl").write_text(interrupted().text)
    world.wait(minutes=2)
    page.press("Import now")
    polling.poll_source(source.pk)
    world.wait(minutes=1)
    page = admin.open("sources")
    assert all(words in page.text for words in ("Working", "success: 1 min ago", "error, 3 min ago"))
    assert Run.objects.count() == 1


def test_a_source_is_paused_resumed_and_removed(admin, source):
    page = admin.open("sources").press("Pause")
    assert "Import now" not in page.buttons
    assert "There are no sources" in page.press("Resume").press("Remove it, and keep its runs").text


def test_a_folder_outside_the_roots_is_refused_with_the_reason(world, admin, source):
    page = admin.open("sources").press("Add source", name="other", location=world.folder.parent, every="1m")
    assert (page.status, "is not under" in page.text, Source.objects.count()) == (400, True, 1)


def test_sources_are_for_admins(operator, source):
    assert operator.open("sources").status == 403
    assert operator.client.post(address("change_source", source) + "?do=remove").status_code == 403
    assert Source.objects.exists()


def test_a_run_that_a_source_saw_move_has_a_page_and_can_be_stopped(world, operator):
    snapshot = Snapshot("langgraph", "r", "ab", "unfinished", [Call("c1", "issue_refund", Shown.UNKNOWN)])
    moved = Record("refunds", "moving", Own.MOVED.value, world.now, "moved", {})
    append([snapshot_record("refunds", "moving", snapshot, at=world.now), moved])
    page = operator.open("run", run := Run.objects.get())
    assert (page.status, run.state, world.counts()) == (200, "running", {})
    world.do(runs.stop, run)
    assert world.counts() == {"unknown": 1, "stuck_runs": 1}
