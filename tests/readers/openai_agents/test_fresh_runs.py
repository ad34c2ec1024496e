"""Files that the installed SDK writes now, so that a release that changes them is noticed."""

import contextlib
import shutil
import subprocess

import agents
import pytest
from agents.run_config import SandboxRunConfig
from agents.sandbox import LocalSnapshotSpec, Manifest, SandboxAgent
from agents.sandbox.entries import File
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient

from recovery.readers import openai_agents as reader
from tests.readers.openai_agents.shop import (
    DELEGATE,
    HOSTED,
    HOSTED_DONE,
    LOOK,
    MAIL,
    PATCH,
    PAY,
    PAY_MORE,
    SHELL,
    Shop,
)
from tests.readers.saved_runs import answer, findings, runs_in, shown, snapshot_in


def read(shop):
    return snapshot_in(reader, shop.folder)


def test_each_later_copy_has_the_same_name_and_descends_from_all_before_it(tmp_path):
    shop = Shop(tmp_path, [LOOK], [PAY, PAY_MORE], [MAIL]).start()
    copies = runs_in(reader, shop.folder)
    for approve, run in (([PAY_MORE], False), ([], True), ([PAY], False), ([], True), ([MAIL], True)):
        copies += runs_in(reader, shop.resume(approve, run=run).folder)
    assert len({(copy.workflow, copy.run) for copy in copies}) == 1
    for later, copy in enumerate(copies):
        descends = [copy.snapshot.descends_from(other.snapshot) for other in copies]
        assert descends == [earlier < later for earlier in range(len(copies))]
    assert copies[-1].snapshot.status == "completed"
    assert copies[-1].snapshot.calls[0].result == {"receipt": "r-1"}
    assert [call.gated for call in copies[-1].snapshot.calls] == [False, True, True, True]


def test_copies_that_were_decided_differently_diverge(tmp_path):
    approved = read(Shop(tmp_path / "a", [PAY]).start().resume([PAY], run=False))
    rejected = read(Shop(tmp_path / "b", [PAY]).start().resume(reject=[PAY]))
    assert not approved.descends_from(rejected)
    assert not rejected.descends_from(approved)


def test_runs_that_share_a_database_stay_apart(tmp_path):
    for number, (call, session_id) in enumerate([(PAY, "a"), (PAY_MORE, "b"), (MAIL, "b")]):
        shop = Shop(tmp_path, [call], session_id=session_id).start()
        shop.state_file.rename(shop.folder / f"{number}.json")
    runs = runs_in(reader, shop.folder)
    assert len({run.run for run in runs}) == 3
    assert [(run.metadata["session_id"], shown(run.snapshot)) for run in runs] == [
        ("a", {"pay-1": "awaiting_approval"}),
        ("b", {"pay-2": "outcome_unknown"}),
        ("b", {"mail-1": "awaiting_approval"}),
    ]


def test_a_nested_agents_calls_are_shown_with_the_call_that_holds_them(tmp_path):
    shop = Shop(tmp_path, [DELEGATE], inner=[[LOOK], [PAY]]).start()
    paused = read(shop)
    assert shown(paused) == {"cashier-1": "awaiting_approval", "look-1": "completed", "pay-1": "awaiting_approval"}
    approved = read(shop.resume([PAY], run=False))
    assert shown(approved) == {"cashier-1": "outcome_unknown", "look-1": "completed", "pay-1": "outcome_unknown"}
    assert approved.descends_from(paused)


@pytest.mark.parametrize(("verdict", "outcome"), [("approve", "completed"), ("reject", "rejected")])
def test_shell_patch_and_hosted_calls_are_followed_to_their_end(verdict, outcome, tmp_path):
    calls = [SHELL, PATCH, HOSTED]
    shop = Shop(tmp_path, calls, [HOSTED_DONE, PAY] if verdict == "approve" else [PAY]).start()
    assert [(call.tool, call.arguments, call.shown) for call in read(shop).calls] == [
        ("shell", {"commands": ["make ship"]}, "awaiting_approval"),
        ("apply_patch", {"type": "delete_file", "path": "old.txt"}, "awaiting_approval"),
        ("close_ticket", {"ticket": 3}, "awaiting_approval"),
    ]
    snapshot = read(shop.resume(**{verdict: calls}))
    assert shown(snapshot) == dict.fromkeys(["shell-1", "patch-1", "mcpr-1"], outcome) | {"pay-1": "awaiting_approval"}
    assert not snapshot.findings


@pytest.mark.parametrize(("call", "effect"), [(PAY, "pay 7"), (SHELL, "shell"), (PATCH, "patch")])
def test_an_error_after_the_effect_is_not_taken_for_an_outcome(call, effect, tmp_path):
    shop = Shop(tmp_path, [call], [MAIL]).start()
    shop.fail_at = f"after {effect}"
    first = read(shop.resume([call])).calls[0]
    assert (shop.ledger, first.shown, first.result) == ([effect], "outcome_unknown", None)
    assert first.error


def test_a_rejection_cannot_clear_a_call_that_had_begun(tmp_path):
    shop = Shop(tmp_path, [PAY], failure_error_function=None).start()
    shop.fail_at = "after pay 7"
    with contextlib.suppress(agents.UserError):
        shop.resume([PAY])
    assert shown(read(shop.resume(reject=[PAY], run=False))) == {"pay-1": "outcome_unknown"}


def test_a_session_that_moved_on_outranks_the_stale_state(tmp_path):
    shop = Shop(tmp_path, [PAY, PAY_MORE]).start()
    paused = read(shop)
    snapshot = read(shop.resume([PAY], save=False))
    assert shown(snapshot) == {"pay-1": "completed", "pay-2": "outcome_unknown"}
    assert (snapshot.status, findings(snapshot)) == ("unfinished", {"history": "unknown"})
    assert snapshot.descends_from(paused)


def test_a_session_that_holds_the_final_answer_ends_the_run(tmp_path):
    snapshot = read(Shop(tmp_path, [PAY]).start().resume([PAY], save=False))
    assert (snapshot.status, shown(snapshot)) == ("completed", {"pay-1": "completed"})


def test_a_sandbox_snapshot_is_checked_without_being_extracted(tmp_path):
    if b"GNU tar" not in subprocess.run(["tar", "--version"], capture_output=True).stdout:
        pytest.skip("the sandbox's fingerprint can be recomputed only where tar is GNU tar")
    shop = Shop(tmp_path, [PAY])
    files = {name: File(content=b"north,1200") for name in ("b.csv", "a.csv", "data/c.csv", "data/d.csv")}
    manifest = Manifest(root=str(tmp_path / "box"), entries=files)
    shop.agent = SandboxAgent(
        name="clerk", model=shop.agent.model, tools=shop.agent.tools[:2], capabilities=[], default_manifest=manifest
    )
    snapshots = LocalSnapshotSpec(base_path=shop.folder / "snapshots")
    sandbox = SandboxRunConfig(client=UnixLocalSandboxClient(inherit_host_environment=False), snapshot=snapshots)
    whole = read(shop.start(run_config=agents.RunConfig(sandbox=sandbox)))
    (tar,) = snapshots.base_path.iterdir()
    assert (findings(whole), [note for note in whole.notes if "sandbox" in note]) == ({}, [])
    assert reader.claim([tar]) == [[tar]]
    tar.write_bytes(tar.read_bytes().replace(b"north,1200", b"north,9900", 1))
    assert findings(read(shop)) == {"workspace": "unknown"}
    tar.write_bytes(tar.read_bytes()[:2048])
    assert findings(read(shop)) == {"workspace": "fail"}
    shutil.rmtree(tar.parent)
    assert findings(read(shop)) == {"workspace": "fail"}
    with pytest.raises(RuntimeError, match=r"sandbox snapshot .* is missing"):
        shop.apply(reader.decision_script(whole, [answer("pay-1", "pay", "do")]))
    assert shop.ledger == []
