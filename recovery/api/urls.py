"""Runs, actions and proposals are addressed by id, because names may hold anything."""

from django.urls import path, re_path

from recovery.api import deciding, destinations, docs, drilling, drills, exports, files, reading, teamwork, workers
from recovery.api.base import no_such_route

app_name = "api"

urlpatterns = [
    path("records", workers.Records.as_view()),
    path("heartbeats", workers.Heartbeats.as_view()),
    path("permits", workers.Permits.as_view()),
    path("approvals", workers.Approvals.as_view()),
    path("grants", workers.Grants.as_view()),
    path("grants/<str:grant>/claim", workers.GrantClaim.as_view()),
    path("queues", reading.QueueCounts.as_view()),
    path("queues/unknown", reading.unknown_queue),
    path("queues/approvals", reading.approval_queue),
    path("queues/stuck_runs", reading.stuck_queue),
    path("queues/proposals", reading.proposal_queue),
    path("runs", reading.runs),
    path("runs/<int:id>", reading.OneRun.as_view()),
    path("runs/<int:id>/records", reading.records),
    path("runs/<int:id>/comments", reading.comments),
    path("runs/<int:id>/comment", teamwork.Commenting.as_view()),
    path("runs/<int:id>/assign", teamwork.Assigning.as_view()),
    path("runs/<int:id>/check-again", destinations.CheckAgain.as_view()),
    path("search", teamwork.Search.as_view()),
    path("actions", reading.actions),
    path("actions/<int:id>", reading.OneAction.as_view()),
    path("proposals", reading.proposals),
    path("proposals/<int:id>", reading.OneProposal.as_view()),
    *deciding.routes,
    path("grants/<str:grant>/decision-file", files.DecisionFile.as_view()),
    path("imports", files.Imports.as_view()),
    path("audit", reading.audit),
    *exports.routes,
    path("runs/<int:id>/recovery-log", files.RecoveryLog.as_view()),
    path("policy", files.Policy.as_view()),
    path("destinations", destinations.Destinations.as_view()),
    path("destinations/test", destinations.TryConnection.as_view()),
    path("drills", drills.Drills.as_view()),
    path("drills/<int:id>", drills.OneDrill.as_view()),
    path("drills/<int:id>/trials", drilling.Trials.as_view()),
    path("drills/<int:id>/trials/<int:number>/policy", drilling.Varying.as_view()),
    path("drills/<int:id>/report", drilling.Reporting.as_view()),
    path("drills/<int:id>/abandon", drilling.Abandoning.as_view()),
    path("me", reading.Me.as_view()),
    path("schema", docs.schema, name="schema"),
    path("docs", docs.page, name="docs"),
    re_path(r"", no_such_route),
]
