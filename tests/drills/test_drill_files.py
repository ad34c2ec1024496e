from datetime import timedelta
from pathlib import Path

import pytest

from console.cli import main
from recovery.domain.errors import BadInput
from recovery.readers.drill_files import read_drill_file

EXAMPLE = Path(__file__).parents[2] / "examples" / "monthly_report" / "drill.toml"
TEXT = EXAMPLE.read_text()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (path := tmp_path / "drill.toml").write_bytes(TEXT.replace("\n", " \r\n").encode(encoding))
    assert read_drill_file(path) == read_drill_file(EXAMPLE)
    assert read_drill_file(path).action_timeout == timedelta(seconds=3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("resume =", "resum =", "line 11: `agent`: unknown key `resum`; did you mean `resume`?"),
        ("judge =", "# judge =", "`judge` is missing"),
        ('"3"', "3.10", "line 2: `version`: must be text"),
        ('"3s"', "3", "`action_timeout`: 3 is not a duration"),
        ('"3s"', '"0s"', "must be longer than 0s"),
        ("restore =", "# restore =", "give `revoke` and `restore` together"),
        ("PYTHONPATH", "RECOVERY_URL", "the drill sets the variables"),
        ("[env]", 'changes = ["lose-files"]\n[env]', "lose-file"),
        ("""'"$DRILL_PYTHON" office.py reset'""", '["a", "b"]', "`reset`: must be text"),
        ("""'"$DRILL_PYTHON" office.py reset'""", '" "', "`reset`: must not be empty"),
        ('"policy.toml"', "“policy.toml”", "line 3: not valid TOML"),
        ("office.py reset", "office.py\xa0reset", "no-break space"),
        (TEXT, "", "the file is empty"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    (path := tmp_path / "drill.toml").write_text(TEXT.replace(old, new))
    with pytest.raises(BadInput) as error:
        read_drill_file(path)
    assert str(error.value).startswith(str(path))
    assert message in str(error.value)


def test_a_broken_file_exits_with_2_and_replaces_an_earlier_junit_report(tmp_path, capsys):
    (junit := tmp_path / "drill.xml").write_text("<testsuites/>")
    assert main(["drill", str(tmp_path / "none.toml"), "--junit", str(junit)]) == 2
    assert "none.toml: no such file" in capsys.readouterr().err
    assert 'errors="1"' in junit.read_text()
