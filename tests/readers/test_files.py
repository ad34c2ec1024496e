import gc
import gzip
import io
import os
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from recovery.domain.errors import BadInput
from recovery.domain.snapshots import Call, Shown, Snapshot
from recovery.readers import files, limits
from recovery.readers.base import FoundRun
from recovery.readers.choices import Choices
from recovery.readers.files import total_bytes
from tests.readers.journals import Read, lines, read_content

JOURNAL = lines().encode()
KILLED = Path(__file__).parents[1] / "data/samples/langgraph/approved_killed_after_effect"


class Pairs:
    """A framework whose `x.state` lists runs, and has `x.session` as its companion."""

    NAME = "pairs"

    def claim(self, paths):
        states = [path for path in paths if path.suffix == ".state"]
        return [[state, *(path for path in paths if path == state.with_suffix(".session"))] for state in states]

    def read(self, paths, warn, skip):
        warn(f"read {len(paths)}")
        for run in paths[0].read_text().split():
            if run == "broken":
                raise BadInput("it is damaged", file=str(paths[-1]))
            call = Call("c1", "pay", Shown.UNKNOWN, {"note": "uses FAKE-in-state"})
            yield FoundRun(run, Snapshot("pairs", "1", "0", "unfinished", [call]), state={"token": "FAKE-in-state"})


@pytest.fixture
def pairs(monkeypatch, tmp_path):
    monkeypatch.setattr(files, "FRAMEWORKS", {"pairs": Pairs()})
    return write(tmp_path, {"a.state": b"one", "a.session": b"s", "b.state": b"two three"})


def write(folder, members):
    for name, content in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return data.getvalue()


def tarred(members, mode="w"):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, Path):
                member.type, member.linkname, content = tarfile.SYMTYPE, str(content), b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


PACKERS = [zipped, tarred, lambda members: tarred(members, "w:gz"), lambda members: tarred(members, "w:xz")]


def test_a_folder_is_read_in_order_and_only_strangers_get_a_warning(tmp_path):
    quiet = {"policy.toml": b"", ".DS_Store": b"\0", "._b": b"\0", "__MACOSX/b": JOURNAL}
    strangers = {
        "notes.json": b'{"run": "r-1", "at": "noon"}',
        "README.md": b"# Runs\n\nLike:\n\n" + JOURNAL.splitlines()[0],
    }
    read = Read(write(tmp_path, {"b": JOURNAL, "a": JOURNAL, "sub/c": JOURNAL} | quiet | strangers), base=tmp_path)
    assert (read.names, read.errors) == (["a", "b", "sub/c"], [])
    assert [warning.partition(":")[0] for warning in read.warnings] == ["README.md", "notes.json"]


@pytest.mark.parametrize(
    "broken", [b"junk\n" + JOURNAL, JOURNAL[20:], JOURNAL[:30] + b"\n", JOURNAL.replace(b'"type"', b'"tpye"')]
)
def test_a_broken_journal_in_a_folder_is_refused_and_the_next_is_read(tmp_path, broken):
    read = Read(write(tmp_path, {"a": broken, "b": JOURNAL}), base=tmp_path)
    assert [error.partition(":")[0] for error in read.errors] == ["a, line 1"]
    assert read.names == ["b"]


def test_loops_pipes_and_repeats_are_not_followed(tmp_path):
    write(tmp_path, {"sub/a": JOURNAL})
    (tmp_path / "sub/up").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to(tmp_path / "self")
    os.mkfifo(tmp_path / "pipe")
    read = Read(tmp_path, tmp_path / "sub/a", tmp_path / "pipe", base=tmp_path)
    assert read.names == ["sub/a"]
    assert read.warnings == ["pipe: not a plain file; passed over", "self: not a plain file; passed over"]
    assert read.errors[0].startswith("pipe: is not a plain file")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone", "no such file"), ("text", "not a journal"), ("empty", "the file is empty"), ("sub", "nothing to read")],
)
def test_a_named_path_with_nothing_to_read_is_refused_under_the_name_given(tmp_path, monkeypatch, name, cause):
    monkeypatch.chdir(write(tmp_path, {"text": b"hello", "empty": b"", "sub/policy.toml": b""}))
    [error] = Read(Path(name)).errors
    assert error.startswith(f"{name}: {cause}")


def test_a_wal_without_its_database_gets_a_warning(tmp_path):
    read = Read(write(tmp_path, {"a": JOURNAL, "a-shm": b"\0", "lost.db-wal": b"\0"}), base=tmp_path)
    assert read.warnings == ["lost.db-wal: this belongs to a SQLite database that is not beside it; passed over"]


def test_naming_one_file_brings_its_companion_and_no_other_group(pairs):
    read = Read(pairs / "a.state", base=pairs)
    assert [(record.workflow, record.run) for record in read.records] == [("pairs", "one")]
    assert read.warnings == ["a.state: read 2"]
    assert read.records[0]["calls"][0]["arguments"] == {"note": "uses [masked]"}


def test_naming_both_files_of_a_group_reads_it_once(pairs):
    assert len(Read(pairs / "a.session", pairs / "a.state").records) == 1


def test_options_rename_a_single_run_and_never_a_journal(pairs):
    read = Read(write(pairs, {"journal": JOURNAL}), choices=Choices("mine", "last-night"), base=pairs)
    assert {(record.workflow, record.run) for record in read.records} == {("refunds", "r-1"), ("mine", "last-night")}
    assert read.errors[0].startswith("b.state: --run names one run")


def test_gzipped_files_of_a_framework_stay_together(pairs):
    write(pairs, {"z/c.state.gz": gzip.compress(b"four"), "z/c.session.gz": gzip.compress(b"s")})
    assert Read(pairs / "z", base=pairs).warnings == ["z/c.state: read 2"]


@pytest.mark.parametrize("gzipped", [[""], ["", "-wal"]])
@pytest.mark.parametrize("named", ["", "checkpoints.sqlite.gz"])
def test_a_gzipped_database_keeps_its_wal(tmp_path, gzipped, named):
    for suffix in ("", "-wal"):
        name = f"checkpoints.sqlite{suffix}"
        content = (KILLED / name).read_bytes()
        write(tmp_path, {f"{name}.gz": gzip.compress(content)} if suffix in gzipped else {name: content})
    read = Read(tmp_path / named)
    assert (read.errors, read.warnings) == ([], [])
    assert [record.digest for record in read.records] == [record.digest for record in Read(KILLED).records]


def test_progress_adds_up_to_the_total(pairs):
    write(pairs, {"j": JOURNAL * 500, "j.gz": gzip.compress(JOURNAL), "x.zip": zipped({"j": JOURNAL}), "other": b"?"})
    steps = []
    Read(pairs, progress=steps.append)
    assert sum(steps) == total_bytes([pairs]) > len(JOURNAL) * 500 > max(steps)


@pytest.mark.parametrize("pack", PACKERS)
def test_an_archive_reads_as_its_folder_and_leaves_nothing_behind(pairs, monkeypatch, pack):
    (pairs / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(pairs / "temp"))
    members = {"runs/j": JOURNAL, "runs/._j": b"\0", "__MACOSX/runs/._j": b"\0", "runs/c.state": b"broken"}
    read = read_content(pairs, pack(members), "upload")
    assert (read.names, read.errors) == (["upload/runs/j"], ["upload/runs/c.state: it is damaged"])
    assert read.records == read_content(pairs, JOURNAL).records
    gc.collect()
    assert list((pairs / "temp").iterdir()) == []


@pytest.mark.parametrize("pack", PACKERS[:2])
@pytest.mark.parametrize("name", ["../out", "a/../../out", "..\\out", "C:\\out", "{folder}/out"])
def test_an_archive_path_cannot_leave_its_folder(tmp_path, monkeypatch, pack, name):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    [error] = read_content(tmp_path, pack({name.format(folder=tmp_path): JOURNAL})).errors
    assert "leads out of the archive's folder" in error
    assert not (tmp_path / "out").exists()


def test_links_and_archives_inside_an_archive_are_passed_over(tmp_path):
    write(tmp_path, {"private": JOURNAL})
    read = read_content(tmp_path, tarred({"link": tmp_path / "private", "in.zip": zipped({"j": JOURNAL})}), "a.tar")
    assert read.records == []
    assert read.warnings == [
        "a.tar: link is not a plain file; passed over",
        "a.tar/in.zip: an archive inside an archive is not opened; passed over",
    ]


@pytest.mark.parametrize("pack", PACKERS[:2])
@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_MEMBERS", "MAX_EXPANDED_BYTES"])
def test_an_archive_past_a_limit_is_refused_whole(tmp_path, monkeypatch, pack, limit):
    monkeypatch.setattr(limits, limit, 2)
    read = read_content(tmp_path, pack(dict.fromkeys("abc", JOURNAL)))
    assert read.records == []
    assert "limit of 2" in read.errors[0]


def test_a_tar_cut_between_two_members_is_refused(tmp_path):
    whole = tarred({"a": JOURNAL, "second": JOURNAL})
    [error] = read_content(tmp_path, whole[: whole.index(b"second")]).errors
    assert "cut short" in error
