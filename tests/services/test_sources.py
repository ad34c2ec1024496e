import gzip
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from recovery.domain.errors import BadInput, Refused
from recovery.models import AuditEntry, Run, Sighting, Source
from recovery.readers import files, langgraph
from recovery.readers.choices import Choices
from recovery.selectors import imports
from recovery.services import polling, sources
from tests.readers.langgraph.lab import Lab, email, refund
from tests.support import threads
from tests.support.journals import interrupted

VARIABLE = "RECOVERY_SECRET_AGENTS"
STALE = 240
TURNS = [refund("a")], [email("b")]


@pytest.fixture
def folder(world, settings):
    settings.RECOVERY_SOURCE_ROOTS = [str(world.folder / "root")]
    (world.folder / "root" / "agents").mkdir(parents=True)
    return world.folder / "root" / "agents"


def add(world, location, kind=Source.Kind.FOLDER, **options):
    given = {"actor": world.admin, "name": "agents", "every": timedelta(minutes=1), "choices": Choices()} | options
    return sources.add_source(kind=kind, location=str(location), **given)


def poll(world, seconds=60):
    world.wait(seconds=seconds)
    for pk in polling.wake_due_sources():
        polling.poll_source(pk)
    return imports.sources().first()


def names(**condition):
    return sorted(Run.objects.filter(**condition).values_list("name", flat=True))


def spy(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given, **more: calls.append(given) or real(*given, **more))
    return calls


@pytest.fixture(params=Source.Kind)
def lab(request, world, folder, monkeypatch):
    """An agent's database, registered as a source."""
    # LangGraph's ids never go back in one process, but the clock does between tests, and killed children count apart.
    monkeypatch.setattr("langgraph.checkpoint.base.id._last_v6_timestamp", None)
    if request.param == Source.Kind.FOLDER:
        add(world, folder)
        return Lab(folder)
    monkeypatch.setenv(VARIABLE, url := request.getfixturevalue("postgres").new_database())
    add(world, VARIABLE, request.param)
    return Lab(folder, url)


def test_a_thread_is_queued_only_once_it_has_stood_still(world, lab):
    threads.run(lab, "done", *TURNS)
    threads.kill(lab, "slow", "a", "after", *TURNS)
    assert poll(world).held_back == 1
    poll(world, STALE - 10)
    threads.kill(lab, "slow", "b", "after", *TURNS, value=None)
    poll(world, 10)
    poll(world, STALE - 1)
    assert (names(), world.counts()) == (["done"], {})
    source = poll(world, 1)
    assert (source.held_back, source.error, source.succeeded_at) == (0, "", world.now)
    assert world.counts() == {"unknown": 1, "stuck_runs": 1}


def test_a_queued_thread_leaves_the_queue_while_it_moves_and_when_it_ends(world, lab):
    threads.kill(lab, "slow", "a", "before", *TURNS)
    poll(world)
    poll(world, STALE)
    assert world.counts() == {"unknown": 1, "stuck_runs": 1}
    threads.kill(lab, "slow", "b", "before", *TURNS, value=None)
    poll(world)
    assert (names(state="running"), world.counts()) == (["slow"], {})
    poll(world, STALE)
    assert world.counts() == {"unknown": 1, "stuck_runs": 1}
    lab.run(lab.agent(*TURNS), None, threads.on("slow"))
    poll(world)
    assert (names(state="completed"), world.counts(), world.differences()) == (["slow"], {}, [])


def test_unchanged_threads_are_not_decoded_again(world, lab, monkeypatch):
    threads.run(lab, "first", *TURNS)
    poll(world)
    decoded = spy(monkeypatch, langgraph, "found_run")
    poll(world)
    threads.run(lab, "second")
    poll(world)
    assert [run for _, run in decoded] == ["second"]


def test_a_file_that_was_last_written_long_ago_needs_no_wait(world, folder):
    threads.kill(Lab(folder), "dead", "a", "after", *TURNS)
    world.clock.move_to(datetime.now(UTC).replace(year=2200, day=1))
    add(world, folder)
    poll(world)
    assert names(stuck=True) == ["dead"]


@pytest.mark.parametrize("packed", [False, True])
def test_a_held_thread_is_come_back_to_unless_its_file_is_gone(world, folder, packed):
    for name in ("kept", "gone"):
        threads.kill(lab := Lab(world.folder / name), name, "a", "after", *TURNS)
        if packed:
            shutil.make_archive(folder / name, "zip", lab.folder)
        else:
            shutil.copytree(lab.folder, folder / name)
    add(world, folder)
    assert poll(world).held_back == 2
    (folder / "gone.zip").unlink() if packed else shutil.rmtree(folder / "gone")
    assert poll(world).held_back == 1
    poll(world, STALE)
    assert names() == ["kept"]


def test_only_changed_files_are_opened_and_a_bad_one_stays_on_show(world, folder, monkeypatch):
    (folder / "a.jsonl.gz").write_bytes(gzip.compress(interrupted("a").text.encode()))
    (folder / "bad.jsonl").write_text(interrupted("b").add("action.exploded").text)
    add(world, folder)
    poll(world)
    opened = spy(monkeypatch, files, "is_journal")
    source = poll(world)
    assert source.is_failing
    assert source.error.startswith("bad.jsonl, line 4")
    assert AuditEntry.objects.filter(kind="import", refused=True).count() == 1
    (folder / "bad.jsonl").write_text(interrupted("b").text)
    assert not poll(world).is_failing
    poll(world)
    assert ([path.name for (path,) in opened], names()) == (["bad.jsonl"] * 2, ["a", "b"])


def test_a_folder_must_lie_under_a_root_when_added_and_at_every_poll(world, folder):
    (outside := world.folder / "root-other").mkdir()
    (outside / "a.jsonl").write_text(interrupted().text)
    (folder / "link").symlink_to(outside)
    (folder / "b.jsonl").symlink_to(outside / "a.jsonl")
    for location in (outside, folder / "link", folder / ".." / ".." / "root-other", "agents", "/a\0"):
        with pytest.raises(BadInput):
            add(world, location)
    add(world, folder)
    assert len(poll(world).summary.warnings) == 2
    shutil.rmtree(folder)
    assert poll(world).error == "the folder is not there"
    folder.symlink_to(outside)
    assert "RECOVERY_SOURCE_ROOTS" in poll(world).error
    assert names() == []


def test_a_database_is_named_by_a_reserved_variable_whose_value_is_never_kept(world, postgres, monkeypatch):
    url = postgres.new_database().replace("postgres:", "postgres:wrong-", 1)
    for location in (url, "DATABASE_URL", "RECOVERY_SECRET_KEY"):
        with pytest.raises(BadInput) as refusal:
            add(world, location, Source.Kind.LANGGRAPH_POSTGRES)
        assert "wrong-" not in str(refusal.value)
    add(world, VARIABLE, Source.Kind.LANGGRAPH_POSTGRES)
    assert f"{VARIABLE} is not set" in poll(world).error
    monkeypatch.setenv(VARIABLE, url)
    assert "cannot be read" in poll(world).error
    assert "wrong-" not in str([*Source.objects.values(), *AuditEntry.objects.values()])


def test_the_schedule_is_kept_and_every_change_is_audited(world, folder):
    source = add(world, folder, every=timedelta(hours=1))
    poll(world)
    (folder / "a.jsonl").write_text(interrupted("a").text)
    poll(world)
    assert names() == []
    sources.import_now(actor=world.admin, source=source)
    poll(world, 0)
    sources.set_paused(actor=world.admin, source=source, paused=True)
    (folder / "b.jsonl").write_text(interrupted("b").text)
    poll(world, 7200)
    assert names() == ["a"]
    sources.set_paused(actor=world.admin, source=source, paused=False)
    poll(world, 0)
    sources.remove_source(actor=world.admin, source=source)
    assert (names(), Sighting.objects.count()) == (["a", "b"], 0)
    kinds = AuditEntry.objects.filter(kind__startswith="source.").order_by("id").values_list("kind", flat=True)
    assert [kind.removeprefix("source.") for kind in kinds] == ["added", "requested", "paused", "resumed", "removed"]


def test_only_an_admin_changes_sources(world, folder):
    with pytest.raises(Refused):
        add(world, folder, actor=world.operator)
    given = {"actor": world.operator, "source": add(world, folder)}
    for service, more in (
        (sources.import_now, {}),
        (sources.set_paused, {"paused": True}),
        (sources.remove_source, {}),
    ):
        with pytest.raises(Refused):
            service(**given, **more)
        assert world.last_entry().refused
