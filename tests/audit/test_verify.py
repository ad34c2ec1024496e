import hashlib
import io
import json
import subprocess
import sys

import pytest

from console.cli import main
from recovery.audit import reading
from recovery.audit.errors import Broken
from recovery.audit.keys import PrivateKey
from recovery.audit.verifier import verify
from tests.audit.logs import KEY, MemoryLog

LOG = MemoryLog(12)
CHOSEN = [1, 2, 5, 6, 11]
BUNDLE = LOG.bundle(CHOSEN, since=[4])
OTHER_KEY = PrivateKey(KEY.name, bytes([1] * 32))


@pytest.fixture
def run(tmp_path, capsys):
    """The command's status, and all that it printed."""

    def run(lines, *more, key=KEY.public, earlier=None):
        (tmp_path / "export").write_bytes(b"".join(lines))
        if earlier:
            (tmp_path / "head").write_bytes(earlier if isinstance(earlier, bytes) else earlier.note.encode())
            more += ("--since-head", tmp_path / "head")
        status = main(["verify", *map(str, [tmp_path / "export", "--key", key, *more])])
        return status, "".join(capsys.readouterr())

    return run


def changed(place, old, new):
    assert old in BUNDLE[place]
    return [*BUNDLE[:place], BUNDLE[place].replace(old, new), *BUNDLE[place + 1 :]]


def test_it_says_what_it_has_and_has_not_proved(run):
    status, said = run(BUNDLE)
    proved, unproved = said.split("Not proved:")
    assert (status, "5 entries, unchanged" in proved, "whole log" in proved) == (0, True, False)
    assert ("Inclusion is not completeness" in unproved, "--since-head" in unproved) == (True, True)
    proved, unproved = run(LOG.bundle(range(12)), earlier=LOG.head(7))[1].split("Not proved:")
    assert ("whole log" in proved, "7 entries of the earlier head" in proved) == (True, True)
    assert ("completeness" in unproved, "--since-head" in unproved) == (False, False)


FORGED = BUNDLE[6].replace(b'"n":5', b'"n":6').replace(b"as agreed", b"made up")
TAMPERED = {
    "line 5: entry 5 is not in the signed log": changed(4, b"agreed", b"agreeD"),
    "line 4: an entry was dropped after entry 1": [*BUNDLE[:3], *BUNDLE[4:]],
    "line 3: an entry was dropped at the start": [*BUNDLE[:2], *BUNDLE[3:]],
    "an entry was dropped: the file holds 4, and was signed with 5": [*BUNDLE[:6], *BUNDLE[7:]],
    "was dropped: the file holds 4": [*LOG.bundle([1, 2, 6, 11], since=[4])[:-1], BUNDLE[-1]],
    "line 4: the entries were reordered": [*BUNDLE[:3], BUNDLE[4], BUNDLE[3], *BUNDLE[5:]],
    "reordered or repeated: 2 follows 5": [*LOG.bundle([1, 5, 2, 6, 11])[:-1], BUNDLE[-1]],
    "line 8: entry 11 is not in the signed log: it, or its proof, was changed or added": [*BUNDLE[:7], FORGED],
    "line 5: entry 2 was added or repeated": [*BUNDLE[:4], *BUNDLE[3:]],
    "an entry was added: the file holds 6": [*LOG.bundle([0, *CHOSEN], since=[4])[:-1], BUNDLE[-1]],
    "not the one that was signed": [*LOG.bundle([1, 3, 5, 6, 11], since=[4])[:-1], BUNDLE[-1]],
    "line 2: the document order-1042.json was changed": changed(1, b"49.00", b"94.00"),
    "a document was dropped": [BUNDLE[0], *BUNDLE[2:]],
    "cut short: it ends at line 5": BUNDLE[:5],
    "line 5: the file was cut short": [*BUNDLE[:4], BUNDLE[4][:40]],
    "line 10: it was added after the signed closing line": [*BUNDLE, BUNDLE[2]],
    "the head was changed": changed(0, b"\\n12\\n", b"\\n11\\n"),
    "the closing statement was changed": changed(8, b'"entries":5', b'"entries":4'),
    f"signed by another key, {OTHER_KEY.public.label}": MemoryLog(12, OTHER_KEY).bundle(CHOSEN),
    "the file is empty": [],
    "not the start of a bundle": [b"PK\x03\x04\n"],
    "with other line endings": [line.replace(b"\n", b"\r\n") for line in BUNDLE],
    "in another encoding": [b"".join(BUNDLE).decode().encode("utf-16")],
    "line 2: it was changed, and cannot be read": [BUNDLE[0], b'{"entry":' + b"[" * 100_000 + b"\n"],
    "the document \\x1b[2J was changed": changed(1, b"order-1042.json", b"\\u001b[2J"),
}


@pytest.mark.parametrize("named", TAMPERED)
def test_tampering_is_caught_and_named(run, named):
    status, said = run(TAMPERED[named])
    assert (status, len(said.splitlines())) == (1, 1)
    assert named in said


def test_no_byte_of_a_bundle_can_change():
    whole = b"".join(LOG.bundle([2, 3], since=[5]))
    for place, byte in enumerate(whole):
        for other in {byte ^ 1, ord(" ")} - {byte}:
            with pytest.raises(Broken):
                verify(io.BytesIO(whole[:place] + bytes([other]) + whole[place + 1 :]), [KEY.public])


def test_a_line_without_an_end_is_not_read_whole(run, monkeypatch):
    monkeypatch.setattr(reading, "MAX_LINE_BYTES", 1000)
    assert "line 2: it is over the limit" in run([BUNDLE[0], b" " * 5000])[1]


@pytest.mark.parametrize(
    ("lines", "earlier", "named"),
    [
        (MemoryLog(8).bundle([1]), LOG.head(), "truncated"),
        (MemoryLog(12, reason="other").bundle([1], since=[4]), LOG.head(4), "rewritten"),
        (MemoryLog(12, reason="other").bundle([4]), LOG.head(4), "rewritten"),
        (MemoryLog(12, reason="other").bundle([1]), LOG.head(), "rewritten"),
        (BUNDLE, MemoryLog(12, OTHER_KEY).head(4), "the earlier head is signed by another key"),
        (BUNDLE, LOG.head(3), "no proof from the earlier head"),
    ],
)
def test_an_earlier_head_shows_a_log_that_the_keys_holder_changed(run, lines, earlier, named):
    assert run(lines)[0] == 0
    status, said = run(lines, earlier=earlier)
    assert (status, named in said) == (1, True), said


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_and_a_head_are_read_however_they_were_saved(run, tmp_path, encoding):
    note = LOG.head(4).note
    message = json.dumps({"type": "log.head", "data": {"head": note}}, indent=2)
    (tmp_path / "keys").write_bytes(f" {OTHER_KEY.public}\r\n{KEY.public} \r\n".encode(encoding))
    for text in (note.replace("\n", "\r\n"), note.strip(), message, b"".join(MemoryLog(4).bundle([0])).decode()):
        assert run(BUNDLE, key=tmp_path / "keys", earlier=text.encode(encoding))[0] == 0


def test_what_cannot_be_read_is_bad_input_and_no_verdict(run, tmp_path):
    assert run(BUNDLE, key=tmp_path / "missing")[0] == run(BUNDLE, earlier=b"words")[0] == 2
    assert main(["verify", str(tmp_path), "--key", str(KEY.public)]) == 2


def test_a_feed_verifies_page_after_page(run):
    first, second = MemoryLog(5).feed([0, 1, 2, 3, 4]), LOG.feed([5, 6, 7])
    assert "numbers 0 to 7, with none left out" in run([*first, *second], earlier=LOG.head(5))[1]
    assert "an entry was dropped after entry 1" in run([*first[:2], *first[3:], *second])[1]
    assert "a page was cut short" in run([*first[:4], *second])[1]
    assert "reordered or repeated" in run([*second, *first])[1]
    assert "entry 6 is not in the signed log" in run([second[0], second[1].replace(b"agreed", b"x"), second[2]])[1]


def test_pages_of_a_rewritten_log_do_not_pass_for_the_rest_of_the_old_one(run):
    old, rewritten = MemoryLog(5), MemoryLog(12, reason="as forged")
    first = old.feed([0, 1, 2, 3, 4])
    for earlier in (None, old.head(), old.head(2)):
        status, said = run([*first, *rewritten.feed([5, 6])], earlier=earlier)
        assert (status, "rewritten or has forked" in said) == (1, True)
    with_a_gap = [*first, *rewritten.feed([7, 8])]
    assert "That the last head's log holds the first 5 entries" in run(with_a_gap)[1].partition("Not proved")[2]
    assert "no proof from the earlier head" in run(with_a_gap, earlier=old.head())[1]


@pytest.mark.parametrize("cut", range(1, 8))
def test_pages_under_a_growing_head_are_one_log_wherever_they_are_cut(run, cut):
    lines = [*MemoryLog(7).feed(range(cut)), *LOG.feed(range(cut, 12))]
    for size in (1, cut, 7, 9, 12):
        assert "They are the whole log" in run(lines, earlier=LOG.head(size))[1]


@pytest.mark.parametrize("added", [b'"entry":{"by":"ana"},', b'"document":{"refunded":0},', b'"signature":"x",'])
def test_nothing_rides_along_in_a_line_of_the_feed(run, added):
    first, second = LOG.feed([0, 1])
    assert "nobody signed was added beside entry 1" in run([first, b"{" + added + second[1:]])[1]


def test_a_csv_is_not_taken_for_a_bundle_that_was_saved_again(run):
    assert "not the start of a bundle" in run(['\ufeff"entry","time_utc"\r\n'.encode()])[1]


def test_a_file_beside_the_bundle_is_checked_against_its_statement(run, tmp_path):
    (file := tmp_path / "effects.csv").write_text("one row")
    lines = LOG.bundle([], files={"effects.csv": hashlib.sha256(b"one row").hexdigest()})
    assert run(lines, "--file", file)[0] == 0
    assert "your copy of effects.csv" in run(lines)[1].partition("Not proved")[2]
    file.write_text("no row")
    assert "effects.csv was changed" in run(lines, "--file", file)[1]


def test_documents_are_extracted_into_the_folder_and_nowhere_else(run, tmp_path):
    documents = [("../../out.json", {"a": 1}), ("page.html", "<p>é"), ("page.html", "other")]
    assert run(LOG.bundle([], documents=documents), "--extract", tmp_path / "read")[0] == 0
    found = {path.name: path.read_text() for path in (tmp_path / "read").iterdir()}
    assert found == {"out.json": '{\n  "a": 1\n}\n', "page.html": "<p>é", "2-page.html": "other"}


def test_it_loads_no_django_and_makes_no_home(tmp_path):
    (tmp_path / "export").write_bytes(b"".join(BUNDLE))
    script = "import sys; from console.cli import main; sys.exit(main() or 'django' in sys.modules)"
    command = [sys.executable, "-c", script, "verify", tmp_path / "export", "--key", str(KEY.public)]
    assert subprocess.run(command, env={"RECOVERY_HOME": tmp_path / "home"}, capture_output=True).returncode == 0
    assert not (tmp_path / "home").exists()
