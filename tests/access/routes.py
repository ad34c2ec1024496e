"""Who may use each route. A method that a route does not list is for nobody.

A name is a caller in `cast`. A person's token may do in the API what they may, and opens no page.
"""

from dataclasses import dataclass, field

from tests.support.journals import KEY, START, Journal, policy_text

OPERATOR, APPROVER, AUDITOR, ADMIN = {"operator"}, {"approver"}, {"auditor"}, {"admin"}
BLINDFOLDED = {"blindfolded"}  # Operator and approver, without the permission to see arguments.
OUTSIDER = {"outsider"}  # Operator, approver and auditor, of another workflow.
WORKERS = OPERATOR | APPROVER | BLINDFOLDED
READERS = WORKERS | AUDITOR | ADMIN
PEOPLE = READERS | OUTSIDER

AGENT, OTHER_AGENT, MONITOR = {"worker token"}, {"another workflow's worker token"}, {"monitor token"}
OPENER, DRILL, OTHER_DRILL = {"drill token"}, {"a drill's own token"}, {"another workflow's drill token"}
DRILLS = OPENER | DRILL | OTHER_DRILL
SCRAPER = {"metrics token"}
NOBODY_KNOWN = {"signed out", "deactivated", "revoked token"}
ANYONE = PEOPLE | AGENT | OTHER_AGENT | MONITOR | DRILLS | SCRAPER | NOBODY_KNOWN


@dataclass
class Route:
    get: set = field(default_factory=set)
    post: set = field(default_factory=set)
    row: str = ""  # What the address names, in `Scene.rows`. By default its first word says.
    sends: object = field(default_factory=dict)  # Enough to reach the check of the role.
    query: str = ""
    logged: bool = False  # A person who is forbidden leaves a refusal in the audit log.


WHY = {"reason": "Why", "version": 1}
WINDOW = {"since": "2026-03-02T09:00:00Z", "until": "2026-03-02T09:10:00Z"}
ON_ACTION = WHY | {"action": KEY}
NEW = Journal("new").started().checkpoint().dispatched().raw
PLACE = {"workflow": "refunds", "run": "new", "epoch": 1}
SAMPLE = {"workflow": "refunds", "run": "new", "type": "heartbeat", "at": START.isoformat()}


def decision(who, **sends):
    """On a page, where a GET leads back to the item."""
    return Route(READERS, who, sends=WHY | sends, logged=True)


def order(who, sends=WHY):
    return Route(post=who, sends=sends, logged=True)


def admins_form(**sends):
    return Route(ADMIN, ADMIN, sends=sends, logged=True)


PROBES = {"healthz": Route(ANYONE), "readyz": Route(ANYONE), "metrics": Route(SCRAPER)}

PAGES = {
    "login/": Route(ANYONE, ANYONE),
    "login/code/": Route(ANYONE, ANYONE),
    "login/oidc/": Route(),  # There is no provider here; tests/web/test_single_sign_on.py has one.
    "login/oidc/callback/": Route(),
    "logout/": Route(post=ANYONE),
    "setup/<str:token>/": Route(),  # There is an admin, so no link works.
    "password/": Route(PEOPLE, PEOPLE),
    "two-step/": Route(PEOPLE, PEOPLE),
    "notifications/": Route(PEOPLE, PEOPLE),
    "": Route(PEOPLE),
    "search/": Route(PEOPLE, query="q=1042"),
    "blockers/": Route(PEOPLE),
    "counts/": Route(PEOPLE),
    "queues/<slug:name>/": Route(PEOPLE),
    "filters/save/": Route(post=PEOPLE, sends={"title": "Mine"}),
    "filters/remove/": Route(post=PEOPLE),
    **{
        f"team/{kind}/<int:pk>/{verb}/": route
        for kind in ("actions", "approvals", "runs")
        for verb, route in {
            "assign": Route(READERS, WORKERS, kind, {"to": "operator"}, logged=True),
            "comment": Route(READERS, WORKERS, kind, {"text": "Seen"}, logged=True),
            "here": Route(post=READERS, row=kind),
        }.items()
    },
    "bulk/": Route(PEOPLE, OPERATOR | OUTSIDER, sends={"operation": "skip", "scope": "all"}),
    "bulk/<int:pk>/": Route(OPERATOR, OPERATOR),  # Its maker.
    "bulk/<int:pk>/stop/": Route(post=OPERATOR),
    "actions/<int:pk>/": Route(READERS),
    "actions/<int:pk>/dispose/": decision(OPERATOR, disposition="skip"),
    "actions/<int:pk>/acknowledge/": decision(OPERATOR),
    "actions/<int:pk>/ask-again/": decision(OPERATOR | BLINDFOLDED),
    "actions/<int:pk>/window/": decision(OPERATOR, **WINDOW),
    "approvals/<int:pk>/": Route(READERS),
    **{f"approvals/<int:pk>/{verb}/": decision(APPROVER) for verb in ("grant", "renew", "deny", "revoke")},
    "approvals/<int:pk>/check-again/": decision(WORKERS),
    "proposals/<int:pk>/": Route(READERS),
    "proposals/<int:pk>/second/": decision(APPROVER),
    "proposals/<int:pk>/decline/": decision(APPROVER),
    "runs/<int:pk>/": Route(READERS),
    **{
        f"runs/<int:pk>/{verb}/": decision(OPERATOR)
        for verb in ("attest", "repair", "stop", "resume", "refresh", "new-run", "abandon", "claim")
    },
    "runs/<int:pk>/check-again/": decision(WORKERS),
    "runs/<int:pk>/export/": decision(AUDITOR),
    "claims/<int:pk>/decision-file/": Route(OPERATOR),
    "import/": Route(OPERATOR | BLINDFOLDED | OUTSIDER, OPERATOR | BLINDFOLDED | OUTSIDER),
    "import/<int:pk>/": Route(OPERATOR),  # Its uploader.
    "import/<int:pk>/policy.toml": Route(OPERATOR),
    "drills/": Route(PEOPLE),
    "drills/<int:pk>/": Route(READERS),
    "drills/<int:pk>/trials/<int:number>/": Route(READERS),
    "drills/<int:pk>/sign/": Route(post=APPROVER, logged=True),
    "drills/<int:pk>/release/": Route(READERS),
    "audit/": Route(AUDITOR | OUTSIDER),
    "audit/runs/<int:pk>/": Route(AUDITOR, row="runs"),
    "audit/status/": Route(AUDITOR | OUTSIDER),
    "audit/head/": Route(post=AUDITOR | OUTSIDER),
    "audit/exports/": Route(AUDITOR | OUTSIDER, AUDITOR | OUTSIDER, sends={"format": "csv"}),
    **{f"audit/exports/<int:pk>/{part}": Route(AUDITOR, row="exports") for part in ("", "file/", "signature/")},
    "audit/exports/<int:pk>/remove/": Route(post=AUDITOR, row="exports"),
    "policy/": admins_form(text=policy_text()),
    "policy/history/": Route(ADMIN),
    "policy/history/<int:pk>/": Route(ADMIN),
    "users/": admins_form(name="kim", password="a long enough phrase", roles="admin"),
    "users/<int:pk>/": admins_form(form="unlock"),
    "tokens/": admins_form(name="new", kind="worker"),
    "tokens/revoke/": order(ADMIN, {"name": "agents"}),
    "sources/": admins_form(name="new", kind="folder", location="/nowhere", every="1m"),
    "sources/<int:pk>/": Route(post=ADMIN, query="do=pause", logged=True),
    "destinations/": Route(ADMIN),
    "destinations/test/": order(ADMIN, {"name": "payments"}),
    "channels/": admins_form(name="#new", variable="RECOVERY_SECRET_NEW"),
    "channels/<int:pk>/": Route(post=ADMIN, query="remove", logged=True),
    "retention/": Route(ADMIN, ADMIN, sends={"workflow": "refunds", "reason": "Why"}, query="dry-run", logged=True),
    "retention/holds/<int:pk>/release/": order(ADMIN),
    "webhooks/": admins_form(url="http://127.0.0.1/new"),
    "webhooks/<int:pk>/": Route(ADMIN),
    "webhooks/<int:pk>/remove/": order(ADMIN),
}

API = {
    "records": Route(post=AGENT | MONITOR, sends=[SAMPLE | {"type": "orchestrator.state", "state": "running"}]),
    "heartbeats": Route(post=AGENT, sends=PLACE | {"run": "live"}),
    "permits": Route(post=AGENT, sends=NEW),
    "approvals": Route(post=AGENT, sends=PLACE | {"run": "live", "action": KEY}),
    "grants": Route(AGENT | OTHER_AGENT),
    "grants/<str:grant>/claim": Route(post=AGENT, sends={"sandbox": "s", "workflow_version": "3", "permissions": []}),
    "grants/<str:grant>/decision-file": Route(OPERATOR, row="handed off"),
    "me": Route(PEOPLE),
    "search": Route(PEOPLE, query="q=1042"),
    **{name: Route(PEOPLE) for name in ("queues", "queues/proposals", "proposals")},
    **{
        name: Route(PEOPLE | DRILLS)
        for name in ("runs", "actions", "queues/unknown", "queues/approvals", "queues/stuck_runs")
    },
    **{f"runs/<int:id>{part}": Route(READERS) for part in ("", "/records", "/comments")},
    "actions/<int:id>": Route(READERS),
    "proposals/<int:id>": Route(READERS),
    "runs/<int:id>/comment": order(WORKERS, {"text": "Seen"}),
    "runs/<int:id>/assign": order(WORKERS, {"to": "operator"}),
    "runs/<int:id>/check-again": order(WORKERS),
    **{f"runs/<int:id>/{verb}": order(OPERATOR) for verb in ("stop", "refresh", "new-run", "abandon", "claim")},
    "runs/<int:id>/resume": order(OPERATOR, WHY | {"objective_applies": True}),
    "runs/<int:id>/attest": order(OPERATOR, WHY | {"checks": ["version"]}),
    "runs/<int:id>/repair": order(OPERATOR, WHY | {"damage": "gap"}),
    "runs/<int:id>/dispose": order(OPERATOR, ON_ACTION | {"disposition": "skip"}),
    "runs/<int:id>/ask-again": order(OPERATOR | BLINDFOLDED, ON_ACTION),
    "runs/<int:id>/window": order(OPERATOR, {"version": 1, "action": KEY, **WINDOW}),
    "runs/<int:id>/acknowledge": order(OPERATOR, ON_ACTION | {"flag": "duplicate"}),
    **{f"runs/<int:id>/approval/{verb}": order(APPROVER, ON_ACTION) for verb in ("grant", "renew", "deny", "revoke")},
    "proposals/<int:id>/second": order(APPROVER),
    "proposals/<int:id>/decline": order(APPROVER),
    "runs/<int:id>/recovery-log": order(AUDITOR),
    "imports": Route(post=OPERATOR | BLINDFOLDED | OUTSIDER),
    "audit": Route(AUDITOR | OUTSIDER),
    "audit/status": Route(AUDITOR | OUTSIDER),
    "audit/feed": Route(post=AUDITOR | OUTSIDER),
    "exports": Route(post=AUDITOR | OUTSIDER),
    **{f"exports/<int:id>{part}": Route(AUDITOR) for part in ("", "/file", "/signature")},
    "policy": Route(ADMIN, ADMIN, sends={"text": policy_text()}, logged=True),
    "destinations": Route(ADMIN),
    "destinations/test": order(ADMIN, {"name": "payments"}),
    "drills": Route(PEOPLE | DRILLS, OPENER, sends={"workflow": "refunds", "version": "3"}),
    "drills/<int:id>": Route(READERS),
    "drills/<int:id>/trials": Route(post=DRILL, row="running drill"),
    "drills/<int:id>/trials/<int:number>/policy": Route(post=DRILL, row="running drill"),
    "drills/<int:id>/report": Route(post=DRILL, row="running drill", sends=lambda scene: scene.report),
    "drills/<int:id>/abandon": Route(post=DRILL, row="running drill", sends={"reason": "Why"}),
    "schema": Route(ANYONE),
    "docs": Route(ANYONE),
    "": Route(),  # Whatever matches no other.
}

TABLE = PROBES | PAGES | {f"api/v1/{pattern}": route for pattern, route in API.items()}
