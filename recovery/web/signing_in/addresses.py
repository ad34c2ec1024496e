"""Where a request comes from, when proxies stand between."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings
from django.http import HttpRequest

_WITH_PORT = re.compile(r"\[(.+)\](?::\d+)?|([\d.]+):\d+")


def client_address(request: HttpRequest) -> str | None:
    """The nearest hop that is no proxy of ours. Whatever stands before it in the header, that hop may have made up."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    nearest = None
    for address in map(_parse, reversed(hops)):
        nearest = address or nearest
        if not address or not any(address in network for network in settings.RECOVERY_PROXIES):
            break
    return str(nearest) if nearest else None


def _parse(hop: str) -> IPv4Address | IPv6Address | None:
    found = _WITH_PORT.fullmatch(hop := hop.strip())
    try:
        address = ip_address((found[1] or found[2] if found else hop).partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
