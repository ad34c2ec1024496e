"""Whatever was done to a file, reading it gives a result or BadInput."""

import gzip
import json
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from recovery.domain.errors import BadInput
from recovery.domain.journal_format import OBSERVATIONS, WORKER_RECORDS, parse_record
from recovery.domain.policy import WorkflowPolicy
from recovery.readers.policy import parse_policy_text
from recovery.readers.redaction import mask_record, mask_value
from tests.readers.journals import RECORDS, lines, raw, read_content
from tests.readers.test_files import PACKERS
from tests.readers.test_policy_files import POLICY

SEEDED = settings(derandomize=True, max_examples=200)

JOURNAL = lines().encode()
FILES = [JOURNAL, lines().encode("utf-16"), json.dumps(RECORDS, indent=1).encode(), gzip.compress(JOURNAL, mtime=0)]
ARCHIVES = [pack({"runs/a": JOURNAL, "b": JOURNAL}) for pack in PACKERS]
SHAPES = WORKER_RECORDS | OBSERVATIONS

pieces = st.sampled_from(['"', "\\", "[", "{", "}", "\n", "\0", "\\ud800", "token=", "://", "1e999", "-", "."])
texts = st.lists(pieces | st.text(max_size=4), max_size=6).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["name", "value", "step", "path", "password"]) | texts, inner, max_size=3)
    ),
    max_leaves=6,
)


@st.composite
def damaged(draw, originals):
    data = draw(st.sampled_from(originals))
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        removed = draw(st.sampled_from([0, 1, 2, 30, len(data)]))
        data = data[:start] + draw(st.binary(max_size=3) | pieces.map(str.encode)) + data[start + removed :]
    return data


@SEEDED
@given(damaged(FILES) | damaged(ARCHIVES))
def test_a_damaged_file_is_read_or_refused_aloud(data):
    with tempfile.TemporaryDirectory() as folder:
        read = read_content(Path(folder), data)
    assert read.records or read.errors or read.warnings
    assert all(message.isprintable() for message in read.errors + read.warnings)


def test_a_journal_cut_anywhere_keeps_every_whole_line(tmp_path):
    for end in range(JOURNAL.index(b"\n"), len(JOURNAL)):
        read = read_content(tmp_path, JOURNAL[:end])
        assert read.errors == []
        assert len(read.records) - 1 == JOURNAL[: end + 1].count(b"\n")
        assert bool(read.warnings) == (b"\n" not in JOURNAL[end - 1 : end + 1])


@SEEDED
@given(damaged([POLICY.encode()]))
def test_a_damaged_policy_is_read_or_refused_by_name(data):
    try:
        parse_policy_text(data.decode(errors="surrogateescape"), name="mine.toml")
    except BadInput as error:
        assert str(error).startswith("mine.toml")


@SEEDED
@given(st.sampled_from(sorted(SHAPES)), st.data())
def test_any_value_in_any_field_is_refused_or_masked_with_its_identity_kept(type, data):
    keys = [key.removesuffix("?") for key in SHAPES[type]]
    fields = {key: "x" for key in SHAPES[type] if not key.endswith("?")} | (
        {"seq": 1} if type in WORKER_RECORDS else {}
    )
    fields[data.draw(st.sampled_from([*keys, "at", "epoch", "v", "run", "other"]))] = data.draw(values)
    with suppress(BadInput):
        record = parse_record(raw(type, **fields))
        assert mask_record(record, WorkflowPolicy()).digest == record.digest


@SEEDED
@given(texts, texts, st.text("abcXYZ019 &/%é", min_size=3).map("FAKE-{}-1".format))
def test_a_secret_found_once_is_found_nowhere_afterwards(before, after, secret):
    text = before + secret + after
    masked = mask_value({"log": [text, {text: 1}], "password": secret}, WorkflowPolicy())
    assert secret not in json.dumps(masked, ensure_ascii=False)
