import json

from tests.support.journals import interrupted, policy_text

AT = "2026-03-02T09:30:00Z"


def test_check_and_the_store_give_the_same_report(console, tmp_path):
    journal, policy = tmp_path / "journal.jsonl", tmp_path / "policy.toml"
    journal.write_text(interrupted().dispatched().text + interrupted("fine").text)
    policy.write_text(policy_text())
    console.ok("import", journal)
    assert "2 runs judged again" in console.ok("policy", "apply", policy)
    checked = console.run("check", journal, "--policy", policy, "--at", AT, "--json", "--fail-on-blocked")
    assert (checked.returncode, json.loads(checked.stdout)) == (1, console.json("runs", "--at", AT, "--json"))
    assert console.ok("runs", "--at", AT).splitlines()[:5] == [
        "2 runs; 2 need a person.",
        "",
        "refunds / order-1042: interrupted, BLOCKED",
        "  fail     effects      issue_refund refund:1042 was sent and has no receipt",
        "  Next: Find out whether issue_refund took effect. Until then, do not run it again.",
    ]
    assert "no difference" in console.ok("rebuild")


def test_a_bad_file_exits_2_and_the_good_one_beside_it_is_stored(console, tmp_path):
    folder = tmp_path / "runs"
    folder.mkdir()
    (folder / "bad.jsonl").write_text(interrupted("bad").add("usage", turns=-1).text)
    (folder / "good.jsonl").write_text(interrupted().add("guardrail.tripped", guardrail="\x1b[2Jpii").text)
    done = console.run("import", folder)
    assert done.returncode == 2
    assert "bad.jsonl, line 4: usage: `turns`" in done.stderr
    report = console.ok("runs")
    assert report.startswith("1 run;")
    assert "guardrail \\x1b[2Jpii tripped" in report


def test_users_are_added_with_a_password_from_standard_input(console):
    add = ("user", "add", "dana", "--role", "operator", "approver", "--role", "auditor", "--password-stdin")
    assert "too short" in console.run(*add, stdin="short\n").stderr
    assert console.ok(*add, stdin="correct horse battery\n") == "Added dana as operator and approver and auditor.\n"
    assert (
        console.run("user", "password", "nobody", "--password-stdin", stdin="correct horse battery\n").returncode == 2
    )
