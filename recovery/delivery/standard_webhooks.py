"""One signed POST, as the Standard Webhooks specification describes it."""

import ipaddress
import socket
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from recovery.domain.errors import BadInput
from recovery.readers.redaction import mask_text

TIMEOUT = timedelta(seconds=15)
MAX_URL_LENGTH = 2000

_GONE = 410


@dataclass(frozen=True)
class Message:
    id: str  # The same on every retry, so that the receiver can drop a repeat.
    at: datetime
    body: str


@dataclass(frozen=True)
class Reply:
    words: str
    taken: bool = False
    gone: bool = False
    retry_after: int = 0


def host_of(url: str) -> str | None:
    """None unless it is an http or https address."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        return None
    return host if parts.scheme in ("http", "https") and len(url) <= MAX_URL_LENGTH and url.isprintable() else None


def checked_url(url: str, internal_hosts: Collection[str]) -> str:
    """The URL, if a webhook may use it. Whether a name leads inside the network is seen when a message is sent."""
    if not (host := host_of(url)):
        raise BadInput("a webhook needs an http or https address, such as https://agents.example.com/wake")
    if urlsplit(url).username or mask_text(url) != url:
        raise BadInput("the address seems to hold a secret, which cannot be stored; check the signature instead")
    if host not in internal_hosts and (host == "localhost" or _is_internal(host)):
        raise BadInput(_internal(host))
    return url


def _is_internal(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    return not (getattr(parsed, "ipv4_mapped", None) or parsed).is_global


def _internal(host: str) -> str:
    return f"{host} is inside the network; to allow it, name it in RECOVERY_WEBHOOK_HOSTS"


def send(url: str, secret: str, message: Message, internal_hosts: Collection[str]) -> Reply:
    from standardwebhooks import Webhook

    headers = {
        "webhook-id": message.id,
        "webhook-timestamp": str(int(message.at.timestamp())),
        "webhook-signature": Webhook(secret).sign(message.id, message.at, message.body),
    }
    return post(url, message.body, headers, internal_hosts)


def post(url: str, body: str, headers: dict[str, str], internal_hosts: Collection[str], *, called: str = "") -> Reply:
    """Never raises. Only a 2xx counts; no redirect is followed, and the reply's body is not read.

    `called` stands for the host in the reply.
    """
    import httpx

    headers = {"content-type": "application/json", **headers}
    try:
        target = httpx.URL(url)
        name = target.raw_host.decode()
        if target.host not in internal_hosts:
            addresses = [str(found[4][0]) for found in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)]
            if any(map(_is_internal, addresses)):
                return Reply(_internal(called or target.host))
            # Connect to the address that was checked: a second look-up of the name could give another.
            headers["host"], target = target.netloc.decode(), target.copy_with(host=addresses[0])
        with (
            httpx.Client(timeout=TIMEOUT.total_seconds(), trust_env=False) as client,
            client.stream("POST", target, content=body, headers=headers, extensions={"sni_hostname": name}) as reply,
        ):
            wait = reply.headers.get("retry-after", "")[:9]
            status = reply.status_code
            return Reply(f"HTTP {status}", reply.is_success, status == _GONE, int(wait) if wait.isdecimal() else 0)
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        return Reply(f"no answer ({type(error).__name__})")
