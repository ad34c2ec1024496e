"""A stateful GitHub, written to by PyGithub."""

import copy
import re
from datetime import UTC, datetime
from urllib.parse import urlencode

from recovery.destinations.contract import Subject
from recovery_client import stamps
from tests.destinations.services.web import Service, reply, stamped

LOGINS = {"agent-token": "shop-bot", "reader-token": "reader", "mallory-token": "mallory", "app-token": None}
OUTSIDER = "outsider-token"
REPOSITORIES = ["shop/support", "shop/billing"]
ISSUE = {"title": "Order 1042 is late", "body": "Please look into it."}


class FakeGitHub(Service):
    def __init__(self, secret, dead_port):
        super().__init__()
        self.items = []  # Oldest first.
        self.lagging = set()  # Ids that lists do not show yet.
        self.page_size = 100
        self.subject = Subject(
            destination={"kind": "github", "url": self.url, "repositories": REPOSITORIES[:1], "author": "Shop-Bot"}
            | {"retention": "forever", **secret("reader-token", "RECOVERY_SECRET_GITHUB")},
            lookup={"object": "issue", "business_fields": ["title"], "match": {"title": "title", "body": "body"}},
            arguments=ISSUE,
            differing=ISSUE | {"body": "Never mind."},
            unrelated=ISSUE | {"title": "Order 7 is late"},
            write=self.open_issue,
            ledger=lambda: copy.deepcopy(self.items),
            proves_absence=False,
            refused=secret("expired-token", "RECOVERY_SECRET_REFUSED"),
            wrong_account=secret(OUTSIDER, "RECOVERY_SECRET_WRONG"),
            unreachable={"url": f"http://127.0.0.1:{dead_port}"},
        )

    def repository(self, name=REPOSITORIES[0], token="agent-token"):
        from github import Auth, Github

        pauses = {"seconds_between_requests": 0, "seconds_between_writes": 0}
        return Github(base_url=self.url, auth=Auth.Token(token), lazy=True, retry=0, **pauses).get_repo(name)

    def open_issue(self, arguments, stamp, **who):
        with stamped(stamp):
            body = stamps.github(arguments["body"]) if stamp else arguments["body"]
        return self.repository(**who).create_issue(**arguments | {"body": body})

    def answer(self, request):
        token = request.headers.get("Authorization", "").partition(" ")[2]
        if "User-Agent" not in request.headers or token not in (*LOGINS, OUTSIDER):
            return reply({"message": "Bad credentials"}, 401)
        login = LOGINS.get(token, "outsider")
        if request.path == "/user":
            return reply({"login": login}) if login else reply({"message": "Resource not accessible"}, 403)
        path = re.sub(r"^/repositories/(\d)", lambda found: f"/repos/{REPOSITORIES[int(found[1])]}", request.path)
        repository, rest = re.fullmatch(r"/repos/([^/]+/[^/]+)(.*)", path).groups()
        if token == OUTSIDER or repository not in REPOSITORIES:
            return reply({"message": "Not Found"}, 404)
        if not rest:
            return reply({"full_name": repository})
        if request.method == "POST":
            return self._create(repository, rest, login, request.json)
        return self._list(repository, rest, request.args)

    def _create(self, repository, path, login, given):
        number, now = len(self.items) + 1, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        page = f"https://github.example.com/{repository}{path.removesuffix('/comments')}"
        item = {"id": 9000 + number, "user": {"login": login}, "body": given.get("body") or None}
        item |= {"created_at": now, "updated_at": now, "repository": repository}
        if path == "/issues":
            item |= {"number": number, "title": given["title"].strip(), "state": "open", "html_url": f"{page}/{number}"}
            item |= {"labels": [{"name": name} for name in given.get("labels", ())], "assignees": []}
            item["url"] = f"{self.url}/repos/{repository}/issues/{number}"
        else:
            item["html_url"] = f"{page}#issuecomment-{item['id']}"
            item["issue_url"] = f"{self.url}/repos/{repository}{path.removesuffix('/comments')}"
        self.items.append(item)
        return reply(item, 201)

    def _list(self, repository, path, query):
        listed = [
            item
            for item in reversed(self.items)
            if (item["repository"], "issue_url" in item) == (repository, path == "/issues/comments")
            and item["id"] not in self.lagging
            and item["updated_at"] >= query.get("since", "")
            and query.get("state", "open") in ("all", item.get("state", "open"))
            and query.get("creator", item["user"]["login"]).lower() == item["user"]["login"]
        ]
        page, size = query.get("page", 1, int), min(query.get("per_page", 30, int), self.page_size)
        following = urlencode(query.to_dict() | {"page": page + 1})
        link = f'<{self.url}/repositories/{REPOSITORIES.index(repository)}{path}?{following}>; rel="next"'
        return reply(listed[(page - 1) * size : page * size], **({"Link": link} if len(listed) > page * size else {}))
