import pytest

from recovery.domain.errors import BadInput
from recovery.readers import limits
from recovery.readers.policy import parse_policy_text, read_policy_text

POLICY = """\
[workflows.first]
stale_after = "1m"

[workflows."café"]
versions = ["3"]
stale_after = "5m"

[workflows."café".tools.pay]
approval = true
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
def test_a_policy_saved_on_windows_is_the_same_text(tmp_path, encoding):
    (tmp_path / "policy.toml").write_bytes(POLICY.replace("\n", "\r\n").encode(encoding))
    assert read_policy_text(tmp_path / "policy.toml") == POLICY


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("approval =", "aproval =", "line 9: .*unknown key `aproval`; did you mean `approval`"),
        ('"5m"', "300", "line 6: .*`stale_after`: 300 is not a duration"),
        ('"5m"', "5m", "line 6: not valid TOML.*in double quotes"),
        ('"5m"', "“5m”", "line 6: not valid TOML.*straight quotes"),
        ("true", "True", "line 9: not valid TOML.*in lower case"),
        ("workflows.first", "workflow.first", "line 1: unknown key `workflow`; did you mean `workflows`"),
        ("true\n", 'true\n[destinations.pay]\nkind = "htp"\n', "line 11: .*did you mean `http`"),
        ("true\n", "true\n" + "a." * 100_000 + "a = 1", "line 10: .*limit of 64 levels"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_file_line_and_fix(old, new, message):
    with pytest.raises(BadInput, match=f"^mine.toml, {message}"):
        parse_policy_text(POLICY.replace(old, new), name="mine.toml")


def test_a_pattern_that_cannot_be_compiled_is_refused():
    with pytest.raises(BadInput, match="secret_patterns"):
        parse_policy_text('[workflows.a]\nsecret_patterns = ["a{99999999999999999999}"]')


def test_an_error_shows_no_password():
    with pytest.raises(BadInput) as error:
        parse_policy_text('[workflows.a]\nstale_after = "postgres://bot:FAKE-pass@db"')
    assert "FAKE-pass" not in str(error.value)


def test_a_file_that_cannot_be_a_policy_is_refused_by_name(tmp_path, monkeypatch):
    path = tmp_path / "policy.toml"
    with pytest.raises(BadInput, match=r"policy\.toml: no such file"):
        read_policy_text(path)
    path.write_bytes(b"\r\n")
    with pytest.raises(BadInput, match="the file is empty"):
        read_policy_text(path)
    path.write_bytes(POLICY.encode("cp1252"))
    with pytest.raises(BadInput, match="line 4: is not valid UTF-8"):
        read_policy_text(path)
    monkeypatch.setattr(limits, "MAX_POLICY_BYTES", 10)
    with pytest.raises(BadInput, match="limit of 10 bytes"):
        read_policy_text(path)
