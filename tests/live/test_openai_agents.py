import shutil
import sqlite3
from contextlib import closing

from tests.live.agent_loops.contract import RUN, Contract, assert_paid_once, resume
from tests.live.agent_loops.shop import PAY

WRITE = ("write-1", "exec_command", {"cmd": "echo total-2000 > report.md", "login": False})
READ = ("read-1", "exec_command", {"cmd": "cat report.md", "login": False})


def history(stage, statement="SELECT message_data FROM agent_messages"):
    with closing(sqlite3.connect(stage.folder / f"{RUN}.db")) as session, session:
        return session.execute(statement).fetchall()


class TestOpenAIAgents(Contract):
    shop = "tests.live.agent_loops.openai_shop"

    def test_a_handoffs_call_is_paid_once(self, stage, fork):
        fork("start", shape="handoff", kill_at="after-effect").killed()
        resume(stage, RUN)
        output = fork("work", shape="handoff").ended()
        assert assert_paid_once(stage)["id"] in output

    def test_a_nested_agents_approval_outlasts_its_worker_and_gets_the_new_credentials(self, stage, fork):
        fork("start", shape="nested", gated=True, approval_wait=0).ended(1)
        assert not any("secret-of" in path.read_text() for path in (stage.folder / "states").rglob("*.json"))
        stage.approve(RUN)
        stage.resume(RUN)
        assert "secret-of-epoch-2" in fork("work", shape="nested", gated=True).ended()
        assert_paid_once(stage)

    def test_a_resumed_run_adds_each_item_to_its_session_once(self, stage, fork):
        fork("start", kill_at="after-receipt").killed()
        resume(stage, RUN)
        fork("work", kill_at="session-written").killed()
        resume(stage, RUN)
        fork("work").ended()
        assert_paid_once(stage)
        assert len(history(stage)) == 4  # The input, the call, its result and the answer.

    def test_a_session_that_has_moved_fails_the_claim(self, stage, fork):
        fork("start", kill_at="before-permit").killed()
        resume(stage, RUN)
        history(stage, f"""INSERT INTO agent_messages (session_id, message_data) VALUES ('{RUN}', '{{"a": 1}}')""")
        fork("work").wait_for_output("which has changed")
        assert stage.paid() == []

    def test_a_sandbox_is_restored_from_its_snapshot_and_a_lost_one_fails_the_claim(self, stage, fork):
        script = {"shape": "sandbox", "turns": [[WRITE], [PAY], [READ]]}
        fork("start", kill_at="after-effect", **script).killed()
        for gone in ("sandbox-1042", "snapshots"):
            shutil.rmtree(stage.folder / gone)
        (artifact,) = stage.run(RUN)["checkpoint"]["artifacts"]
        snapshot = stage.folder / "states" / artifact["path"]
        aside = snapshot.rename(stage.folder / "aside")
        resume(stage, RUN)
        worker = fork("work", **script)
        worker.wait_for_output(f"lacks {artifact['path']}")
        worker.process.kill()

        aside.rename(snapshot)
        stage.resume(RUN)
        assert "total-2000" in fork("work", **script).ended().partition("heard read-1")[2]
        assert_paid_once(stage)

    def test_an_approved_shell_call_that_was_cut_off_is_in_doubt_and_is_not_repeated(self, stage, fork):
        stage.policy(stale_after="10m", tools={"shell": {"permission": "payments.refund"}})
        script = {"shape": "shell", "turns": [[("shell-1", "shell", {})]]}
        agent = fork("start", kill_at="after-effect", **script)
        key = stage.awaited(RUN)
        stage.approve(RUN)
        agent.killed()
        stage.report_gone(RUN)
        assert stage.outcomes(RUN) == {key: "outcome_unknown"}

        stage.decide(RUN, "dispose", action=key, disposition="happened", receipt=stage.paid()[0]["id"])
        stage.resume(RUN)
        assert "already done" in fork("work", **script).ended()
        assert_paid_once(stage)

    def test_a_tool_that_no_permit_can_cover_is_refused_by_name(self, fork):
        assert "shell cannot be sent through permits" in fork("start", shape="shell", unprotected_tools=()).ended(1)
