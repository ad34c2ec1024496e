"""A browser, the real server and a real OpenID Connect provider."""

import json
import re
import sys
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.console import Console
from tests.support.processes import Process, free_port
from tests.support.world import PASSWORD

pytestmark = pytest.mark.slow

ROLES = {"sre": ["operator:refunds"], "audit": ["auditor"], "it": ["admin"]}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("single-sign-on"), free_port()
    command = [sys.executable, "-m", "oidc_provider_mock", "--port", port, "--require-registration", "true"]
    issuer, bind = f"http://localhost:{port}", f"127.0.0.1:{free_port()}"
    with Process(command, folder / "provider.log") as provider:
        provider.wait_for_output("running on")
        callback = f"http://{bind}/login/oidc/callback/"
        registration = {"redirect_uris": [callback], "token_endpoint_auth_method": "client_secret_basic"}
        client = httpx.post(f"{issuer}/oauth2/clients", json=registration, timeout=60).json()
        console = Console(
            folder / "home",
            RECOVERY_OIDC_ISSUER=issuer,
            RECOVERY_OIDC_CLIENT_ID=client["client_id"],
            RECOVERY_OIDC_CLIENT_SECRET=client["client_secret"],
            RECOVERY_OIDC_AUTH_METHOD="client_secret_basic",
            RECOVERY_OIDC_ROLES=json.dumps(ROLES),
            RECOVERY_OIDC_NAME="Acme ID",
        )
        console.ok("user", "add", "root", "--role", "admin", "--email", "root@acme.test", stdin=PASSWORD)
        with console.serve(bind) as server:
            yield SimpleNamespace(url=server.url, issuer=issuer, console=console, provider=provider, server=server)


@pytest.fixture
def page(page):
    # The provider's page asks a CDN for its styles.
    page.route(re.compile(r"^https://"), lambda route: route.abort())
    return page


def go_to_provider(page, site, path="/"):
    page.context.clear_cookies()
    page.goto(site.url + path)
    page.get_by_role("link", name="Continue with Acme ID").click()
    page.wait_for_url(f"{site.issuer}/**")


def sign_in(page, site, name, groups, path="/", **claims):
    said = {"preferred_username": name, "email": f"{name}@acme.test", "email_verified": True, "groups": groups}
    httpx.put(f"{site.issuer}/users/id-{name}", json=said | claims, timeout=60).raise_for_status()
    go_to_provider(page, site, path)
    assert "code_challenge_method=S256" in page.url
    page.get_by_placeholder("sub").fill(f"id-{name}")
    page.get_by_role("button", name="Authorize").click()
    page.wait_for_url(f"{site.url}/**")


def test_groups_give_roles_at_each_sign_in(page, site):
    sign_in(page, site, "kim", ["sre"], "/queues/runs/")
    expect(page.get_by_role("link", name="Import", exact=True)).to_be_visible()
    assert (page.url, page.goto(f"{site.url}/audit/").status) == (f"{site.url}/queues/runs/", 403)
    sign_in(page, site, "kim", ["audit"], "/audit/")
    expect(page.locator("main")).to_contain_text("the sign-in provider")
    expect(page.get_by_role("link", name="Import", exact=True)).to_have_count(0)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    sign_in(page, site, "kim", [])
    expect(page.get_by_role("alert")).to_contain_text("None of your groups")


def test_a_local_account_is_taken_over_only_when_an_admin_says_so(page, site):
    sign_in(page, site, "root", ["it"])
    expect(page.get_by_role("alert")).to_contain_text("Another account has your name")
    site.console.ok("user", "move-to-sso", "root")
    sign_in(page, site, "root", ["it"], email_verified=False)
    expect(page.get_by_role("alert")).to_contain_text("no verified email")
    sign_in(page, site, "root", ["it"], "/users/1/")
    expect(page.locator("main")).to_contain_text(f"Through the provider, as {site.issuer} id-root")


def test_a_refused_forged_or_unanswered_sign_in_says_so(page, site):
    go_to_provider(page, site)
    state = httpx.URL(page.url).params["state"]
    for given, said in ((f"x{state}", "too old"), (state, "refused the console"), (state, "too old")):
        page.goto(f"{site.url}/login/oidc/callback/?code=made-up&state={given}")
        expect(page.get_by_role("alert")).to_contain_text(said)
    site.provider.stop()
    page.get_by_role("link", name="Continue with Acme ID").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    assert "Traceback" not in site.server.output
