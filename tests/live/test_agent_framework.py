from tests.live.agent_loops.contract import RUN, Contract, assert_paid_once, resume


class TestAgentFramework(Contract):
    shop = "tests.live.agent_loops.framework_shop"

    def test_a_plain_executor_killed_after_its_effect_pays_once(self, stage, fork):
        fork("start", shape="plain", kill_at="after-effect").killed()
        assert stage.run(RUN)["checkpoint"]["completed_steps"] == ["check"]
        resume(stage, RUN)
        output = fork("work", shape="plain").ended()
        assert assert_paid_once(stage)["id"] in output

    def test_a_plain_executors_question_is_answered_by_an_approver(self, stage, fork):
        stage.policy(stale_after="10m", tools={"till": {"permission": "payments.refund"}})
        yes, no = (fork("start", shape="plain", gated=True, order=order) for order in "12")
        stage.approve("order-1")
        stage.deny("order-2")
        assert "heard re_" in yes.ended() and "heard False" in no.ended()
        assert_paid_once(stage, "1")
        assert stage.paid("2") == []

    def test_a_sub_workflows_approved_call_is_not_repeated_from_the_saved_answer(self, stage, fork):
        script = {"shape": "sub-workflow", "gated": True}
        agent = fork("start", kill_at="after-effect", **script)
        stage.approve(RUN)
        agent.killed()
        resume(stage, RUN)
        output = fork("work", **script).ended()
        assert assert_paid_once(stage)["id"] in output

    def test_a_failed_save_stops_the_run_before_the_tool(self, stage, fork):
        agent = fork("start", gated=True)
        stage.awaited(RUN)
        (stage.folder / "states").rename(stage.folder / "unmounted")
        stage.approve(RUN)
        assert "state_not_saved" in agent.ended(1)
        assert stage.paid() == []
