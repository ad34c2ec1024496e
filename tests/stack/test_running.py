"""What several machines must agree on, and what happens when Redis or PostgreSQL goes away."""

import json
import signal
from contextlib import contextmanager, suppress

import pytest

import recovery_client
from tests.stack.agents import Agent, get, metrics
from tests.support.processes import wait_for
from tests.support.stack import OWN, WEB

pytestmark = pytest.mark.slow


def readiness(stack, query=""):
    reply = get(f"{stack.urls['web-1']}/readyz{query}", Host="10.1.2.3")
    return reply.status_code, sorted(name for name, result in reply.json()["checks"].items() if result != "ok")


def leave_in_doubt(stage, name):
    agent = Agent(stage)
    with suppress(recovery_client.RecoveryError, TimeoutError), agent.run(name):
        agent.refund("paid-4711")
        agent.refund("unanswered-4711")


def settled(run):
    return {action["outcome"] for action in run["actions"]} == {"completed"}


@contextmanager
def killed(stack, name):
    stack.kill(name)
    try:
        yield
    finally:
        stack.start(name)


@contextmanager
def frozen(stack, name):
    stack.processes[name].popen.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        stack.processes[name].popen.send_signal(signal.SIGCONT)


def test_each_web_process_reports_the_whole_consoles_metrics(stack, stage):
    permits, found = "recovery_permit_duration_seconds_count", ("recovery_lookups_total", "found")
    before = metrics(stack)
    leave_in_doubt(stage, "counted")
    stage.wait("counted", settled)
    for name in WEB:
        wait_for(lambda name=name: metrics(stack, name)[permits] == before[permits] + 2, "both permits")
        wait_for(lambda name=name: metrics(stack, name)[found] == before[found] + 1, "the look-up")
    assert metrics(stack)["recovery_queue_depth", "stuck_runs"] == before["recovery_queue_depth", "stuck_runs"] + 1


def test_logs_are_json_with_request_ids_and_no_arguments(stack, stage):
    leave_in_doubt(stage, "logged")
    reply = get(f"{stack.urls['web-2']}/setup/a-4711-link/?q=paid-4711", **{"X-Request-ID": "from-the-proxy"})
    assert reply.headers["X-Request-ID"] == "from-the-proxy"
    printed = [line for name in OWN for line in stack.output(name).splitlines()]
    greetings = ("Recovery Console", "Create the first admin", "Look-ups need", "Ctrl-C")
    lines = [json.loads(line) for line in printed if not line.startswith(greetings)]
    assert [line["route"] for line in lines if line.get("request_id") == "from-the-proxy"] == ["/setup/<str:token>/"]
    assert all(line["request_id"] for line in lines if line.get("route") == "/api/v1/permits")
    assert not [line for line in printed if "-4711" in line]


@pytest.mark.parametrize("fault", [killed, frozen])
def test_without_redis_agents_go_on_and_the_workers_sweep_by_themselves(stack, stage, fault):
    with fault(stack, "redis"):
        wait_for(lambda: readiness(stack) == (200, ["broker"]), "the broker's absence")
        assert readiness(stack, "?strict")[0] == 503
        leave_in_doubt(stage, "without")
        stage.wait("without", settled)
        stage.decide("without", "abandon")
        wait_for(lambda: metrics(stack)["recovery_sealing_lag_seconds"] == 0, "sealing")
    assert len(stage.paid()) == 2
    wait_for(lambda: readiness(stack, "?strict") == (200, []), "the broker's return")


def test_without_the_database_the_api_answers_503_and_no_agent_acts(stack, stage):
    agent = Agent(stage, patience=5)
    with pytest.raises(recovery_client.Unreachable), agent.run("outage"):
        agent.refund("before")
        with killed(stack, "postgres"):
            for url in stack.urls.values():
                reply = get(f"{url}/api/v1/runs", Authorization=f"Bearer {stage.site.token}")
                assert (reply.status_code, reply.json()["code"]) == (503, "unavailable")
                page = get(f"{url}/login/")
                assert (page.status_code, "cannot reach its database" in page.text) == (503, True)
                assert get(f"{url}/healthz").status_code == 200
            assert readiness(stack)[0] == 503
            assert metrics(stack)["recovery_database_up"] == 0
            agent.refund("during")
    assert [refund["order_id"] for refund in stage.paid()] == ["before"]

    wait_for(lambda: all(get(f"{url}/readyz?strict").is_success for url in stack.urls.values()), "recovery")
    leave_in_doubt(stage, "afterwards")
    stage.wait("afterwards", settled)


def test_connections_that_the_server_ended_cost_no_request(stack, stage):
    for url in stack.urls.values():
        stack.end_sessions()
        assert get(f"{url}/api/v1/grants", Authorization=f"Bearer {stage.site.token}").status_code == 200


def test_one_serve_runs_several_processes(stack, site):
    with stack.console.start("serve", "--bind", "127.0.0.1:0", "--processes", 2) as server:
        server.wait_for_output("Ctrl-C")
        url = server.output.split("serving at ")[1].split()[0]

        def answering():
            assert get(f"{url}api/v1/grants", Authorization=f"Bearer {site.token}").status_code == 200
            return {json.loads(line)["process"] for line in server.output.splitlines() if '"route"' in line}

        wait_for(lambda: len(answering()) == 2, "an answer from each")
        assert server.stop() == 0
