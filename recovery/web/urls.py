"""Runs and actions are addressed by row id, because their names may hold anything."""

from django.contrib.auth.views import LoginView, LogoutView
from django.urls import path
from django.views.decorators.http import require_safe

from recovery.web.views import accounts, actions, admin, approvals, lists, runs, tokens, uploads

urlpatterns = [
    path("", lists.home, name="home"),
    path("login/", LoginView.as_view(template_name="accounts/login.html"), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("setup/<str:token>/", accounts.setup, name="setup"),
    path("password/", accounts.password, name="password"),
    path("counts/", lists.counts, name="counts"),
    path("queues/<slug:name>/", lists.queue, name="queue"),
    path("audit/", lists.audit_log, name="audit"),
    path("import/", uploads.upload, name="import"),
    path("policy/", admin.policy, name="policy"),
    path("users/", admin.users, name="users"),
    path("tokens/", tokens.tokens, name="tokens"),
    path("tokens/revoke/", tokens.revoke, name="revoke_token"),
    path("actions/<int:pk>/", require_safe(actions.ACTION.page), name="action"),
    path("actions/<int:pk>/dispose/", actions.dispose, name="dispose"),
    path("actions/<int:pk>/acknowledge/", actions.acknowledge, name="acknowledge"),
    path("actions/<int:pk>/ask-again/", actions.ask_again, name="ask_again"),
    path("actions/<int:pk>/window/", actions.set_window, name="window"),
    path("approvals/<int:pk>/", require_safe(approvals.APPROVAL.page), name="approval"),
    path("approvals/<int:pk>/grant/", approvals.grant, name="grant"),
    path("approvals/<int:pk>/renew/", approvals.renew, name="renew"),
    path("approvals/<int:pk>/deny/", approvals.deny, name="deny"),
    path("approvals/<int:pk>/revoke/", approvals.revoke, name="revoke"),
    path("proposals/<int:pk>/", require_safe(approvals.PROPOSAL.page), name="proposal"),
    path("proposals/<int:pk>/second/", approvals.second, name="second"),
    path("proposals/<int:pk>/decline/", approvals.decline, name="decline"),
    path("runs/<int:pk>/", require_safe(runs.RUN.page), name="run"),
    path("runs/<int:pk>/attest/", runs.attest, name="attest"),
    path("runs/<int:pk>/repair/", runs.repair, name="repair"),
    path("runs/<int:pk>/stop/", runs.stop, name="stop"),
    path("runs/<int:pk>/resume/", runs.resume, name="resume"),
    path("runs/<int:pk>/refresh/", runs.refresh, name="refresh"),
    path("runs/<int:pk>/new-run/", runs.new_run, name="new_run"),
    path("runs/<int:pk>/abandon/", runs.abandon, name="abandon"),
    path("runs/<int:pk>/claim/", runs.claim, name="claim"),
    path("runs/<int:pk>/export/", runs.export, name="export"),
    path("claims/<int:pk>/decision-file/", runs.decision_file, name="decision_file"),
]
