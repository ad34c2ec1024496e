import pytest

from recovery.domain.attempts import Disposition
from recovery.domain.dispositions import Choice
from recovery.services import settling
from tests.api.callers import ok, refusal
from tests.support.journals import KEY, interrupted

LISTS = ["runs", "actions", "proposals", "audit", *(f"queues/{q}" for q in ("unknown", "stuck_runs", "proposals"))]


@pytest.fixture
def run(api, world):
    """Blocked by a refund in doubt, beside a run that is ready."""
    return world.load(interrupted("order-7"), interrupted().dispatched())


def names(page):
    return [row["name"] for row in page["results"]]


def test_a_run_shows_what_a_decision_needs(api, run):
    detail = api.operator.read(f"runs/{run.pk}")
    assert (detail["state"], detail["verdict"], detail["checks"]["effects"]["result"]) == (
        "interrupted",
        "blocked",
        "fail",
    )
    assert (detail["why_not"]["resume"]["code"], detail["why_not"]["abandon"]) == ("blocked", None)
    (action,) = detail["actions"]
    assert (action["outcome"], action["arguments"]["amount_cents"]) == ("outcome_unknown", 4900)
    assert action["options"]["did_not_happen"]["risky"]
    alone = api.operator.read(f"actions/{action['id']}")
    assert alone.items() >= {**action, "version": detail["version"]}.items()


def test_the_queues_agree_with_their_counts(api, run):
    counts = api.operator.read("queues")
    assert (counts["unknown"], counts["stuck_runs"], counts["ready"]) == (1, 2, 1)
    for name in ("unknown", "approvals", "stuck_runs", "proposals"):
        assert len(api.operator.read(f"queues/{name}")["results"]) == counts[name]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"verdict": "ready"}, ["order-7"]),
        ({"blocker": "effects", "stuck": "true"}, ["order-1042"]),
        ({"stuck": "false"}, []),
        ({"workflow": "refunds", "name": "order-7"}, ["order-7"]),
        ({"search": "ER-10"}, ["order-1042"]),
        ({"search": "%"}, []),
        ({"state": "completed"}, []),
        ({"after": "2026-03-03T00:00:00Z"}, []),
    ],
)
def test_runs_are_filtered(api, run, query, found):
    assert names(api.operator.read("runs", **query)) == found


def test_a_flag_is_not_matched_by_one_that_contains_its_name(api, world):
    world.load(interrupted().dispatched().completed().dispatched("again").completed("again", receipt="re_2"))
    assert [row["action"] for row in api.operator.read("actions", flag="possible_duplicate")["results"]] == ["again"]
    assert api.operator.read("actions", flag="duplicate")["results"] == []


@pytest.mark.parametrize(
    "query",
    [
        {"workflw": "refunds"},
        {"workflow": ["a", "b"]},
        {"outcome": "lost"},
        {"in_doubt": "maybe"},
        {"after": "0001-01-01T00:00:00+09:00"},
        {"before": "100%s"},
        {"run": "9" * 30},
        {"tool": "a\0b"},
        {"limit": "0"},
        {"limit": "9" * 5000},
        {"cursor": "é"},
    ],
    ids=lambda query: next(iter(query)),
)
def test_a_bad_query_is_refused_and_not_ignored(api, query):
    assert refusal(api.operator.get("actions", **query)) == (400, "bad_input")


def test_paging_skips_nothing_when_a_queue_of_equal_times_shrinks(api, world):
    world.load(*(interrupted(f"order-{number}") for number in range(7)))
    seen, page = [], api.operator.read("queues/stuck_runs", limit=2)
    while True:
        seen += names(page)
        for row in page["results"]:
            version = api.operator.read(f"runs/{row['id']}")["version"]
            api.operator.send(f"runs/{row['id']}/abandon", {"version": version, "reason": "Obsolete"})
        if not page["next"]:
            break
        page = ok(api.operator.client.get(page["next"]))
    assert sorted(seen) == [f"order-{number}" for number in range(7)]


def test_newest_first_lists_page_backwards(api, run):
    first = api.operator.read("runs", limit=1)
    second = ok(api.operator.client.get(first["next"]))
    assert first["results"][0]["id"] > second["results"][0]["id"]
    assert second["next"] is None


@pytest.mark.parametrize("path", LISTS)
def test_a_list_costs_the_token_its_user_the_roles_and_one_query(api, world, run, path, django_assert_num_queries):
    world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.SKIP))
    auditor = api.auditor
    with django_assert_num_queries(4):
        assert auditor.read(path)["results"]


def test_arguments_and_results_are_hidden_from_those_who_may_not_see_them(api, world):
    world.policy(tool="approval = true")
    journal = interrupted().checkpoint("cp-2", decisions=["pay Zebedee"])
    journal.dispatched(arguments={"to": "Zebedee"}).completed(result="paid Zebedee")
    journal.planned("next", arguments={"to": "Zebedee", "n": 1}).approval("requested", key="next")
    run = world.load(journal.planned("next", arguments={"to": "Zebedee", "n": 2}))
    actions = [f"actions/{action.pk}" for action in run.actions.all()]
    paths = [f"runs/{run.pk}", f"runs/{run.pk}/records", "actions", "queues/unknown", "queues/approvals", *actions]
    for path in paths:
        assert b"Zebedee" in api.operator.get(path).content, path
    for path in (*paths, "audit"):
        assert "Zebedee" not in str(api.auditor.read(path)), path
    assert "Zebedee" not in str(api.auditor.send(f"runs/{run.pk}/recovery-log"))


def test_a_run_outside_ones_workflows_does_not_exist(api, world, run):
    proposal = world.do(settling.dispose, run, key=KEY, choice=Choice(Disposition.SKIP))
    narrowed = api.person(world.operator, workflows=["payroll"])
    paths = [f"runs/{run.pk}", f"runs/{run.pk}/records", f"actions/{run.actions.get().pk}", f"proposals/{proposal.pk}"]
    for caller in (api.outsider, narrowed):
        for path in paths:
            assert refusal(caller.get(path)) == (404, "not_found")
        for path in (f"runs/{run.pk}/stop", f"runs/{run.pk}/recovery-log", f"proposals/{proposal.pk}/second"):
            assert refusal(caller.post(path, {"version": 1, "reason": "Mine"})) == (404, "not_found")
        assert not any(caller.read(path)["results"] for path in LISTS if path != "audit")
        assert not any(caller.read("queues").values())


def test_only_an_auditor_reads_the_audit_log(api, run):
    assert refusal(api.operator.decide(run, "resume", objective_applies=True)) == (409, "blocked")
    assert refusal(api.operator.get("audit")) == (403, "forbidden")
    (entry,) = api.auditor.read("audit", refused="true", run=run.pk, by="Operator")["results"]
    assert (entry["kind"], entry["workflow"], entry["detail"]["code"]) == ("run.resumed", "refunds", "blocked")


def test_no_get_writes(api, run, django_assert_max_num_queries):
    auditor, paths = api.auditor, [*LISTS, "me", "queues", f"runs/{run.pk}", f"runs/{run.pk}/records"]
    api.world.clock.shift(86_400 * 2)  # The stored verdicts are now out of date.
    with django_assert_max_num_queries(100) as queries:
        for path in paths:
            auditor.read(path)
    assert {query["sql"].split()[0] for query in queries} <= {"SELECT", "DECLARE"}
    assert refusal(auditor.get(f"runs/{run.pk}/recovery-log")) == (405, "method_not_allowed")
