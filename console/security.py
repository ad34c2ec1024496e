"""Reads the environment for sign-in and production mode. docs/sign-in.md lists the variables."""

from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from console.environment import count, flag, text, words
from recovery.domain.errors import BadInput
from recovery.domain.identities import Provider, parse_groups

MAX_PERIOD = timedelta(days=365)

_SWITCH_WORDS = ("", "0", "false", "no", "off")


def switch(name: str) -> bool:
    """A misspelt value must not leave a guard off."""
    if not flag(name) and text(name).lower() not in _SWITCH_WORDS:
        raise ImproperlyConfigured(f"{name} must be 1 or 0")
    return flag(name)


def period(name: str, unit: timedelta, *, default: int) -> timedelta:
    if (number := count(name, default=default)) > MAX_PERIOD // unit:
        raise ImproperlyConfigured(f"{name} must be at most {MAX_PERIOD // unit}, which is a year")
    return number * unit


def proxies() -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(each, strict=False) for each in words("RECOVERY_PROXIES")]
    except ValueError:
        raise ImproperlyConfigured("RECOVERY_PROXIES must list addresses or networks, such as 10.0.0.0/24") from None


def host_of(url: str) -> str:
    """As Django's ALLOWED_HOSTS spells it."""
    host = urlsplit(url).hostname or ""
    return f"[{host}]" if ":" in host else host


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def provider() -> Provider | None:
    needed = [f"RECOVERY_OIDC_{name}" for name in ("ISSUER", "CLIENT_ID", "ROLES")]
    if not any(map(text, needed)):
        return None
    if missing := [name for name in needed if not text(name)]:
        raise ImproperlyConfigured(f"single sign-on also needs {' and '.join(missing)}")
    if not _is_private_channel(text("RECOVERY_OIDC_ISSUER")):
        raise ImproperlyConfigured("RECOVERY_OIDC_ISSUER must look like https://id.example.com, or be on loopback")
    try:
        groups = parse_groups(text("RECOVERY_OIDC_ROLES"))
    except BadInput as error:
        raise ImproperlyConfigured(f"RECOVERY_OIDC_ROLES: {error}") from None
    return Provider(
        title=text("RECOVERY_OIDC_NAME") or "single sign-on",
        groups=groups,
        groups_claim=text("RECOVERY_OIDC_GROUPS_CLAIM") or "groups",
        name_claim=text("RECOVERY_OIDC_NAME_CLAIM") or "preferred_username",
        trusts_email=switch("RECOVERY_OIDC_TRUST_EMAIL"),
    )


def allauth_providers() -> dict[str, Any]:
    scopes = dict.fromkeys(["openid", "profile", "email", *words("RECOVERY_OIDC_SCOPES")])
    if (method := text("RECOVERY_OIDC_AUTH_METHOD")) not in ("", "client_secret_basic", "client_secret_post"):
        raise ImproperlyConfigured("RECOVERY_OIDC_AUTH_METHOD must be client_secret_basic or client_secret_post")
    app = {
        "provider_id": "oidc",
        "name": "oidc",
        "client_id": text("RECOVERY_OIDC_CLIENT_ID"),
        "secret": text("RECOVERY_OIDC_CLIENT_SECRET"),
        "settings": {
            "server_url": text("RECOVERY_OIDC_ISSUER").rstrip("/"),
            "scope": list(scopes),
            "oauth_pkce_enabled": True,
            "token_auth_method": method,
        },
    }
    return {"openid_connect": {"APPS": [app]}}


def _is_private_channel(url: str) -> bool:
    """The ID token is believed because of the connection that it came by."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    host = parts.hostname or ""
    return (
        bool(host)
        and "@" not in parts.netloc
        and (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(host)))
    )
