import re
from pathlib import Path

import httpx
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from recovery import tasks
from recovery.services import sweep_marks
from recovery.web import tags
from tests.support.journals import interrupted
from tests.web.visitors import Visitor

ROOT = Path(__file__).parents[2]


@pytest.fixture
def scrape(client, settings):
    settings.RECOVERY_METRICS_TOKEN = "the-scrapers-token"
    return lambda token="the-scrapers-token": client.get("/metrics", headers={"Authorization": f"Bearer {token}"})


def test_readiness_follows_the_sweep_and_the_migrations(world, client):
    tasks.sweep()
    assert client.get("/readyz?strict").json()["status"] == "ok"
    world.clock.shift(31)
    late = client.get("/readyz")
    assert (late.status_code, late.json()["status"], late.json()["last_sweep_age_seconds"]) == (200, "degraded", 31)
    assert client.get("/readyz?strict").status_code == 503
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM django_migrations WHERE name LIKE '%_operations'")
    behind = client.get("/readyz")
    assert (behind.status_code, behind.json()["checks"]["migrations"]) == (503, "failing")


def test_a_balancer_that_probes_with_head_fills_no_log(console):
    with console.serve() as server:
        for path in ("/healthz", "/login/"):
            head, whole = (httpx.request(method, server.url + path, timeout=60) for method in ("HEAD", "GET"))
            assert (head.status_code, head.headers["Content-Length"]) == (200, str(len(whole.content)))
        assert "WARNING" not in server.output


def test_metrics_need_their_token(db, client, scrape, settings):
    assert [scrape(token).status_code for token in ("", "wrong", "é", "the-scrapers-token")] == [401, 401, 401, 200]
    settings.RECOVERY_METRICS_TOKEN = ""
    assert scrape("").status_code == 404


def test_a_scrape_gives_each_queues_depth_and_age_and_reads_no_record(world, scrape):
    world.policy()
    since = world.load(interrupted().dispatched()).actions.get().since
    with CaptureQueriesContext(connection) as queries:
        text = scrape().text
    assert 'recovery_queue_depth{queue="unknown"} 1.0' in text
    assert f'recovery_queue_oldest_age_seconds{{queue="unknown"}} {(world.now - since).total_seconds()}' in text
    assert not [query for query in queries if "recovery_storedrecord" in query["sql"]]


def test_alerts_and_docs_name_the_real_metrics(db, scrape):
    served = set(re.findall(r"^(recovery_\w+)", scrape().text, re.MULTILINE))
    assert set(re.findall(r"recovery_\w+", (ROOT / "deploy/prometheus/alerts.yml").read_text())) <= served
    documented = set(re.findall(r"`(recovery_\w+)", (ROOT / "docs/monitoring.md").read_text()))
    assert documented == {re.sub("_(bucket|count|sum)$", "", name) for name in served}


def test_pages_show_a_banner_while_no_worker_sweeps(world, monkeypatch):
    monkeypatch.setattr(tags, "watch", watch := sweep_marks.Watch())
    visitor = Visitor(world.operator)

    def shown():
        watch.look()
        return "No worker is sweeping" in visitor.client.get("/", follow=True).text

    assert not shown(), "workers that start beside it get a moment"
    world.clock.shift(10)
    assert shown()
    tasks.sweep()
    assert not shown()
    world.clock.shift(31)
    assert shown()


def test_a_request_id_is_made_unless_the_proxys_is_fit_for_a_log(db, client):
    def answered(given):
        return client.get("/login/", headers={"X-Request-ID": given})["X-Request-ID"]

    assert answered("from-the-proxy") == "from-the-proxy"
    assert re.fullmatch("[0-9a-f]{16}", answered('a "quoted" value'))
