from django.urls import path, re_path

from recovery.api import workers
from recovery.api.base import no_such_route

app_name = "api"

urlpatterns = [
    path("records", workers.Records.as_view()),
    path("heartbeats", workers.Heartbeats.as_view()),
    path("permits", workers.Permits.as_view()),
    path("approvals", workers.Approvals.as_view()),
    path("grants", workers.Grants.as_view()),
    path("grants/<str:grant>/claim", workers.GrantClaim.as_view()),
    re_path(r"", no_such_route),
]
