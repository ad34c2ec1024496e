import collections
import datetime
import decimal
import enum
import pickle
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pydantic
import pytest
from hypothesis import given, settings

from recovery.domain.errors import BadInput
from recovery.readers.agent_framework.pickles import CLASS, read_pickle
from tests.readers.saved_runs import damaged_bytes


class Colour(enum.Enum):
    RED = "red"


@dataclass(slots=True)
class Slotted:
    size: int


class Modelled(pydantic.BaseModel):
    size: int


VALUES = [
    ((1, 2**40, -(2**70), 1.5, None, True), [1, 2**40, -(2**70), 1.5, None, True]),
    ({1: {"a"}, "b": frozenset([b"x"])}, {"1": ["a"], "b": ["x"]}),
    ("é" * 300, "é" * 300),
    (Colour.RED, "red"),
    (decimal.Decimal("4.90"), "4.90"),
    (datetime.date(2026, 3, 2), "2026-03-02"),
    (uuid.UUID(int=5), "00000000-0000-0000-0000-000000000005"),
    (collections.OrderedDict(a=1), {"a": 1}),
    (Slotted(3), {"size": 3, CLASS: f"{__name__}:Slotted"}),
    (Modelled(size=3), {"size": 3, CLASS: f"{__name__}:Modelled"}),
]


@pytest.mark.parametrize(("value", "expected"), VALUES)
def test_application_data_is_read_as_plain_values(value, expected):
    assert read_pickle(pickle.dumps(value, 5)) == expected


def test_nothing_that_a_pickle_names_is_called(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    read_pickle(pickle.dumps(Toucher(), 5))
    assert list(tmp_path.iterdir()) == []


def test_a_value_that_holds_itself_is_cut_there():
    value = [1]
    value.append(value)
    assert read_pickle(pickle.dumps(value, 5)) == [1, "[refers to itself]"]


@pytest.mark.parametrize(("width", "depth", "reason"), [(2, 60, "expands to more"), (1, 200, "nested deeper")])
def test_a_value_past_a_limit_is_refused(width, depth, reason):
    value = []
    for _ in range(depth):
        value = [value] * width
    with pytest.raises(BadInput, match=reason):
        read_pickle(pickle.dumps(value, 5))


def test_an_opcode_that_the_framework_does_not_write_is_refused_by_name():
    with pytest.raises(BadInput, match="opcode GLOBAL"):
        read_pickle(pickle.dumps(Colour.RED, 0))


@settings(max_examples=500)
@given(damaged_bytes(pickle.dumps([value for value, _ in VALUES if not isinstance(value, str)], 5)))
def test_a_damaged_pickle_gives_a_value_or_a_clear_error(data):
    with suppress(BadInput):
        assert isinstance(read_pickle(data), list | dict | str | int | float | None)
