"""Reads the environment for notifications. No error repeats a URL, since it may hold a password."""

import re
from dataclasses import dataclass
from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from console.environment import text

PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}

_ORIGIN = re.compile(r"https?://([A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?")


@dataclass(frozen=True)
class Smtp:
    scheme: str = ""
    host: str = ""
    port: int = 0
    user: str = ""
    password: str = ""
    sender: str = ""


def base_url() -> str:
    url = text("RECOVERY_BASE_URL").rstrip("/")
    if url and not _ORIGIN.fullmatch(url):
        raise ImproperlyConfigured("RECOVERY_BASE_URL must look like https://console.example.com, with no path")
    return url


def smtp() -> Smtp:
    if not (url := text("RECOVERY_SMTP_URL")):
        return Smtp()
    sender = text("RECOVERY_MAIL_FROM")
    if not (server := _parse(url, sender)):
        raise ImproperlyConfigured(
            "RECOVERY_SMTP_URL must look like smtp://USER:PASSWORD@HOST:PORT, with special characters percent-encoded;"
            " smtps:// starts with TLS, and smtp+plain:// has neither TLS nor a password"
        )
    if not sender.isprintable() or "@" not in parseaddr(sender)[1]:
        raise ImproperlyConfigured("with RECOVERY_SMTP_URL, RECOVERY_MAIL_FROM must be the sender's address")
    if not base_url():
        raise ImproperlyConfigured("with RECOVERY_SMTP_URL, RECOVERY_BASE_URL must say where links in mail lead")
    return server


def _parse(url: str, sender: str) -> Smtp | None:
    try:
        parts = urlsplit(url)
        port = parts.port or PORTS.get(parts.scheme, 0)
    except ValueError:
        return None
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    spilled = parts.path.strip("/") or parts.query or parts.fragment
    in_the_clear = parts.scheme == "smtp+plain" and password
    if parts.scheme not in PORTS or not parts.hostname or spilled or in_the_clear or bool(user) != bool(password):
        return None
    return Smtp(parts.scheme, parts.hostname, port, user, password, sender)
