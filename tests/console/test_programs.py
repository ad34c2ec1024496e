import pytest

from tests.support.programs import Program, require

ABSENT = Program("Absent", ("no-such-program",), "`apt install absent`")


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip.Exception), ("true", pytest.fail.Exception)])
def test_a_missing_program_skips_a_test_but_fails_it_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(BaseException, match="Install it with `apt install absent`") as raised:
        require(ABSENT)
    assert raised.type is outcome
