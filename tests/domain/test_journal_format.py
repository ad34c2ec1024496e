import pytest

from recovery.domain.errors import BadInput
from recovery.domain.journal_format import parse_record
from recovery.domain.times import END_OF_TIME

ENVELOPE = {"workflow": "café", "run": "7", "at": "2026-03-02T09:00:00Z", "seq": 4}
CHECKPOINT = {
    **ENVELOPE,
    "type": "checkpoint",
    "checkpoint": "cp-1",
    "workflow_version": "3",
    "pending_steps": [{"step": "send"}],
    "exceptions": [{"error": "late", "resolved": False}],
}
PLAN = {**ENVELOPE, "type": "action.planned", "action": "a", "tool": "t", "arguments": {"n": 50}, "scope": "run"}


@pytest.mark.parametrize(
    "at",
    [
        "2026-03-02 09:00:00z",
        "2026-03-02T10:00:00.000+01:00",
        "2026-03-02 04:00:00 -0500",
        "2026-03-02 09:00:00+00",
        " 2026/3/2 9:00 UTC ",
        "2026-03-02 10:00:00 +0100 CET",
        "2026-03-02T09:00:00.0000000Z",
        "20260302T090000Z",
        "Mon, 02 Mar 2026 09:00:00 GMT",
        "/Date(1772442000000)/",
        1772442000,
        1772442000.0,
        "1772442000000",
        1772442000000000000,
    ],
)
def test_one_time_written_many_ways_is_one_record(at):
    assert parse_record(PLAN | {"at": at}) == parse_record(PLAN)


@pytest.mark.parametrize(
    ("clean", "change"),
    [
        (PLAN, {"seq": "4", "epoch": " 1.0", "v": 1, "run": 7}),
        (PLAN, {"type": "ACTION_PLANNED", "scope": "Run"}),
        (PLAN, {"workflow": " cafe\u0301\xa0"}),
        (PLAN, {"step": "", "call_id": None, "epoch": None, "receipt": None}),
        (PLAN, {"arguments": {"n": 50.0}}),
        (CHECKPOINT, {"workflow_version": 3, "pending_steps": ["send"]}),
        (CHECKPOINT, {"exceptions": [{"Error": "late", "RESOLVED": "False"}]}),
    ],
)
def test_another_spelling_of_a_value_is_the_same_record(clean, change):
    assert parse_record(clean | change) == parse_record(clean)


@pytest.mark.parametrize("respell", [str.upper, lambda key: key.title().replace("_", ""), " {} ".format])
def test_another_spelling_of_the_keys_is_the_same_record(respell):
    assert parse_record({respell(key): value for key, value in CHECKPOINT.items()}) == parse_record(CHECKPOINT)


@pytest.mark.parametrize("arguments", [{"n": "50"}, {"N": 50}, {"n": 50, "m": None}])
def test_arguments_are_never_respelt(arguments):
    assert parse_record(PLAN | {"arguments": arguments})["arguments"] == arguments


def test_null_is_a_value_for_a_fact():
    fact = ENVELOPE | {"type": "fact.observed", "seq": None, "name": "n", "value": None}
    assert parse_record(fact).body == {"name": "n", "value": None}


def test_a_stamp_is_kept_exactly_as_it_was_sent():
    assert parse_record(PLAN | {"stamp": "e\u0301 "})["stamp"] == "e\u0301 "


def test_fields_of_the_users_own_are_kept():
    own = {"score": 1, "stage": "b", "host": "h", "trace_id": "t", "steps": 3, "epochs": 9, "date": "d", "Region": "eu"}
    for record in (PLAN, CHECKPOINT):
        assert parse_record(record | own).body.items() >= own.items()


def test_a_field_that_looks_like_a_slip_is_kept_beside_the_real_one():
    assert parse_record(CHECKPOINT | {"expired_at": "x", "expires_at": None})["expired_at"] == "x"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"at": "2026-03-02 09:00:00"}, "`at`: the time '2026-03-02 09:00:00' has no zone; add Z"),
        ({"at": "02/03/2026 09:00 UTC"}, "is not a time"),
        ({"at": "2026-03-02 09:00 CST"}, "is not a time"),
        ({"at": 20260302090000}, "is not a time"),
        ({"at": "0001-01-01T00:00:00+01:00"}, "before 1970"),
        ({"at": None, "timestamp": 1772442000}, "`at` is missing; is `timestamp` meant to be it"),
        ({"seq": None, "sqe": 4}, "`seq` is missing; is `sqe` meant to be it"),
        ({"epcoh": 2}, "unknown field `epcoh`; did you mean `epoch`"),
        ({"expire_at": "x"}, "did you mean `expires_at`"),
        ({"expires": "x"}, "did you mean `expires_at`"),
        ({"pending_steps": [{"step": "s", "permission": ["p"]}]}, "item 1: .*did you mean `permissions`"),
        ({"type": "checkpiont"}, "did you mean `checkpoint`"),
        ({"type": "heartbeat"}, "takes no `seq`"),
        ({"Run": "8"}, "`run` is given twice"),
        ({"v": 2}, "unknown format `v` 2"),
        ({"seq": "1,000"}, "`seq`: must be a whole number"),
        ({"seq": True}, "`seq`: must be a whole number"),
        ({"run": "a\nb"}, "control characters"),
        ({"type": "usage", "cost": "1e999"}, "`cost`: must be a number"),
    ],
)
def test_a_mistake_is_named_with_its_fix(change, message):
    with pytest.raises(BadInput, match=message):
        parse_record(CHECKPOINT | change)


def test_the_edges_of_the_calendar_are_read():
    assert parse_record(PLAN | {"at": "9999-12-31T23:59:59-12:00"}).at == END_OF_TIME
    assert parse_record(PLAN | {"at": "2016-12-31T23:59:60Z"}).at.second == 59
