from tests.support.journals import KEY, interrupted
from tests.web.visitors import Visitor


def test_a_script_finds_escalates_and_discusses_an_action(world):
    run = world.load(interrupted().dispatched())
    operator, auditor = Visitor(world.operator).client, Visitor(world.auditor).client

    def post(client, route, **body):
        return client.post(f"/api/v1/runs/{run.pk}/{route}", body, content_type="application/json")

    assert (
        post(operator, "assign", to=world.approver.name, action=KEY, comment="Yours").json()["assignee"] == "approver"
    )
    assert post(operator, "comment", text="On the run").json()["action"] is None
    said = auditor.get(f"/api/v1/runs/{run.pk}/comments").json()["results"]
    assert [(each["text"], each["escalated_to"]) for each in said] == [("Yours", "approver"), ("On the run", None)]

    (found,) = operator.get("/api/v1/search", {"q": "4900"}).json()["actions"]
    assert operator.get("/api/v1/queues/unknown", {"assignee": "approver"}).json()["results"] == [found]
    assert (found["assignee"], auditor.get("/api/v1/search", {"q": "4900"}).json()["actions"]) == ("approver", [])

    refused = [
        post(auditor, "comment", text="Hm"),
        post(operator, "assign", to="nobody"),
        post(operator, "comment", text="Hm", action="no such"),
        operator.get("/api/v1/search"),
    ]
    assert [each.status_code for each in refused] == [403, 400, 404, 400]
