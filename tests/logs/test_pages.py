import re

import pytest

from recovery.services import runs
from recovery.services.exporting import jobs
from tests.logs.stories import cleared, export, paid, recovered, rows
from tests.support.journals import Journal
from tests.support.sealed import public_keys, verified
from tests.web.visitors import Visitor, address


def download(visitor, page, what="file"):
    return visitor.client.get(f"{page.path}{what}/").getvalue()


def test_an_auditor_goes_from_a_ready_view_to_a_log_and_its_bundle(world, auditor):
    run = recovered(world)
    listed = auditor.open("audit", view="accepted_risks", by="APPROVER", since="2026-03-02")
    assert ("Proposed by operator" in listed.text, "Run resumed by" in listed.text) == (True, False)
    assert listed.link("/audit/runs/") == address("recovery_log", run)
    page = auditor.open("recovery_log", run)
    assert "Second person: seconded by approver" in page.text and "Zebedee" not in page.html
    assert "Zebedee" in Visitor(cleared(world)).open("recovery_log", run).html
    assert verified(download(auditor, page.press("Export signed bundle"))).statements["recovery_logs"] == 1
    status = auditor.open("audit_status")
    assert str(public_keys()[0]) in status.text
    assert "\n\n— " in status.press("Download a head to keep").html


def test_a_pasted_list_gives_a_population_and_its_misses(world, auditor):
    world.load(paid(1, "re_1"), paid(2, "re_2"))
    page = auditor.open("audit_exports").press("Export", output="effects", references="re_1\r\nre_7\r\n")
    assert "Ready: 1 effect" in page.text and "1 of 2 not found" in page.text
    assert [row["receipt"] for row in rows(download(auditor, page))] == ["re_1"]
    assert verified(download(auditor, page, "signature")).statements["misses"] == ["re_7"]
    assert "effects.csv" not in page.press("Remove this export").text


def test_a_large_export_shows_its_progress(world, auditor, monkeypatch):
    monkeypatch.setattr(jobs, "FEW_RUNS", 0)
    world.load(paid(1, "re_1"))
    page = auditor.open("audit_exports").press("Export")
    assert "Waiting for a worker" in page.text and page.element("progress")["hx-get"] == page.path


def test_bad_input_is_named_and_other_roles_are_turned_away(world, auditor):
    run = world.load(paid(1, "re_1"))
    for page, words in (
        (auditor.open("audit", since="soon"), "is not a date"),
        (auditor.open("audit", view="mine"), "no such view"),
        (auditor.open("audit_exports").press("Export", run="nobody"), "no run named nobody"),
    ):
        assert (page.status, words in page.text) == (400, True)
    scoped = Visitor(world.user("scoped", "auditor", workflows=["payroll"]).actor)
    assert scoped.open("recovery_log", run).status == 404
    operator = Visitor(world.operator)
    assert {operator.open(name).status for name in ("audit_exports", "audit_status")} == {403}
    assert operator.open("recovery_log", run).status == operator.client.post(address("audit_head")).status_code == 403


def test_an_exported_page_needs_nothing_else_and_keeps_text_as_text(world):
    markup = '</style><script src="x">'
    run = world.load(Journal(markup).started().checkpoint(objective=markup).dispatched(markup, arguments=[markup]))
    world.do(runs.abandon, run, reason=markup)
    page = export(cleared(world), "html")[0].decode()
    assert page.count("&lt;script") > 4
    assert not re.search(r"<(script|link|img|a|iframe)\b|url\(|@import", page)


@pytest.mark.slow
def test_an_exported_page_prints_within_the_papers_width(world, page, tmp_path):
    recovered(world)
    (file := tmp_path / "log.html").write_bytes(export(cleared(world), "html", workflow="refunds")[0])
    page.set_viewport_size({"width": 670, "height": 900})
    page.emulate_media(media="print")
    page.goto(file.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 670
    assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 5
