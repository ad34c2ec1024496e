import gzip
import json
import tracemalloc
import unicodedata

import pytest

from recovery.domain.errors import BadInput
from recovery.domain.policy import Policy
from recovery.readers import endings, limits, text
from recovery.readers.base import ReadOptions
from recovery.readers.journal import parse_body, read_journal
from tests.readers.journals import NOW, RECORDS, lines, raw, read_content

CLEAN = lines()
FORMS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "joined files with marks": lines(RECORDS[:2]).encode("utf-8-sig") + lines(RECORDS[2:]).encode("utf-8-sig"),
    "PowerShell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \t\n"),
    "no last line end": CLEAN.rstrip(),
    "escaped": "\n".join(map(json.dumps, RECORDS)),
    "concatenated": CLEAN.replace("\n", ""),
    "pretty": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "array": json.dumps(RECORDS),
    "pretty array": json.dumps(RECORDS, indent=2, sort_keys=True),
    "an array's lines": CLEAN.replace("\n", ",\n"),
    "decomposed name": CLEAN.replace("Zoë", unicodedata.normalize("NFD", "Zoë")),
    "a key twice alike": CLEAN.replace('"seq": 1', '"seq": 1, "seq": 1'),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_journal_saved_another_way_gives_the_same_records(tmp_path, form):
    read = read_content(tmp_path, FORMS[form], "saved")
    assert (read.errors, read.warnings) == ([], [])
    assert read.records == read_content(tmp_path, CLEAN).records


@pytest.mark.parametrize("form", ["PowerShell", "pretty array", "concatenated", "escaped"])
def test_where_a_chunk_ends_makes_no_difference(tmp_path, monkeypatch, form):
    expected = read_content(tmp_path, FORMS[form]).records
    for size in (4, 5, 7, 31):
        monkeypatch.setattr(text, "CHUNK_BYTES", size)
        assert list(read_journal(tmp_path / "journal.jsonl", ReadOptions(Policy(), NOW), pytest.fail)) == expected


@pytest.mark.parametrize("held", [2, 10_000])
def test_each_run_gets_an_ending_with_its_greatest_positions(tmp_path, monkeypatch, held):
    monkeypatch.setattr(endings, "HELD_IN_MEMORY", held)
    more = [raw("usage", epoch=2, seq=7), raw("heartbeat", run="r-2"), raw("usage", epoch=2, seq=4)]
    read = read_content(tmp_path, lines(RECORDS + more))
    assert [(record.run, record.type, record.at, record.body) for record in read.records[7:]] == [
        ("r-1", "import.whole", NOW, {"records": 7, "ends": [[1, 3], [2, 7]]}),
        ("r-2", "import.whole", NOW, {"records": 7, "ends": []}),
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN + '{"workflow": "ref',
        CLEAN.encode() + '{"owner": "Zoë'.encode()[:-1],
        CLEAN.encode() + '{"owner": "✅'.encode()[:-1] + bytes(100),
        CLEAN.encode() + bytes(4096),
        (CLEAN + '{"owner"').encode("utf-16")[:-1],
    ],
)
def test_a_torn_last_line_is_a_warning_and_marks_the_run(tmp_path, content):
    read = read_content(tmp_path, content)
    assert read.errors == []
    assert read.warnings[0].startswith("journal.jsonl: line 5 is torn")
    assert (read.records[-1].type, read.records[-1]["records"]) == ("import.torn", 4)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"workflow": "ref', "the line ends before its record does"),
        ('{"workflow": "refunds",', "the line ends before its record does"),
        ('{"a": NaN}', "NaN is not a JSON number"),
        (json.dumps(raw("x.note")).replace("}", ', "a": 1e999}'), "inf is not a JSON number"),
        ('{"a": 1, "a": true}', "`a` is given twice"),
        ('{"run": "\\ud800"}', "surrogate"),
        ("{'a': 1}", "double quotes"),
        ('{"a": 1,}', "comma"),
        ("# a comment", "remove the comment"),
        ("12", "must be a JSON object"),
        ('{"a": ' + "[" * 5000, "limit of 64 levels"),
        (json.dumps(raw("x.note", a=json.loads("[" * 70 + "]" * 70))), "limit of 64 levels"),
        ('{"a": ' + "1" * 5000 + "}", "too many digits"),
        (json.dumps(raw("snapshot")), "unknown type `snapshot`"),
    ],
    ids=lambda value: value[:25],
)
def test_a_bad_line_is_refused_with_its_file_line_and_cause(tmp_path, line, cause):
    [error] = read_content(tmp_path, CLEAN + line + "\n" + CLEAN).errors
    assert error.startswith("journal.jsonl, line 5: ")
    assert cause in error


def test_a_legacy_encoding_is_refused_and_not_guessed_at(tmp_path):
    [error] = read_content(tmp_path, lines(RECORDS[:2]).encode("cp1252")).errors
    assert "line 1: is not valid UTF-8; save the file as UTF-8" in error


@pytest.mark.parametrize("content", [json.dumps(RECORDS)[:-1], json.dumps(RECORDS, indent=1)[:-30]])
def test_an_array_cut_short_is_refused(tmp_path, content):
    assert len(read_content(tmp_path, content).errors) == 1


def test_an_error_shows_no_secret_and_no_control_character(tmp_path):
    record = raw("heartbeat", at="FAKE-hunter2 \x1b[31m" + "x" * 9000, password="FAKE-hunter2")
    [error] = read_content(tmp_path, lines([record])).errors
    assert "[masked]" in error
    assert "hunter2" not in error
    assert error.isprintable()
    assert len(error) < 1000


def test_a_record_past_the_limit_is_refused_without_reading_on(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_RECORD_BYTES", 1000)
    path = tmp_path / "journal.jsonl"
    path.write_text(CLEAN + lines([raw("x.note", text="x" * 5_000_000)]), encoding="utf-8")
    positions = []
    with pytest.raises(BadInput, match="line 5: the record is larger than the limit of 1000 bytes"):
        list(read_journal(path, ReadOptions(Policy(), NOW), pytest.fail, positions.append))
    assert positions[-1] <= 2 * text.CHUNK_BYTES


def test_gzip_cannot_expand_past_the_file_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100_000)
    [error] = read_content(tmp_path, gzip.compress(CLEAN.encode() + b"\n" * 200_000)).errors
    assert "the decompressed file is larger than the limit" in error


def test_an_array_is_not_held_in_memory(tmp_path):
    path = tmp_path / "journal.json"
    path.write_text(json.dumps([raw("x.note", text="word " * 1000)] * 1000))
    tracemalloc.start()
    count = sum(1 for _ in read_journal(path, ReadOptions(Policy(), NOW), pytest.fail))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 1001
    assert peak < path.stat().st_size / 5


def test_a_request_gives_unmasked_records_with_their_lines():
    body = "\n" + lines([raw("x.note", password="FAKE-1")])
    assert [(line, record["password"]) for line, record in parse_body(body.encode())] == [(2, "FAKE-1")]


def test_a_request_may_not_be_torn():
    with pytest.raises(BadInput, match="line 5: the last line is cut short"):
        list(parse_body(CLEAN.encode() + b'{"work'))
