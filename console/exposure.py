"""Whether the settings are fit for a console that other machines can reach."""

from django.conf import settings

from console.security import is_loopback
from recovery.domain.errors import Refused

# Django's own measure of a key, in `check --deploy`.
MIN_KEY_LENGTH = 50
MIN_KEY_VARIETY = 5


def unsafe_settings() -> list[str]:
    """Each names the variable, and what it would let happen."""
    key = settings.SECRET_KEY
    weak_key = len(key) < MIN_KEY_LENGTH or len(set(key)) < MIN_KEY_VARIETY or key.startswith("django-insecure-")
    faults = {
        "RECOVERY_PRODUCTION is not 1, so passwords, cookies and tokens could travel without TLS": (
            not settings.RECOVERY_PRODUCTION
        ),
        "RECOVERY_BASE_URL is not the https:// address at which people reach the console": (
            not settings.RECOVERY_BASE_URL.startswith("https://")
        ),
        "RECOVERY_PROXIES does not name the proxy that ends TLS, so a lock-out would hit everyone behind it": (
            not settings.RECOVERY_PROXIES
        ),
        "RECOVERY_PROXIES covers every address, so anyone could choose theirs and dodge a lock-out": (
            any(network.prefixlen == 0 for network in settings.RECOVERY_PROXIES)
        ),
        "RECOVERY_DEBUG is on, so an error would show code and data to anyone": settings.DEBUG,
        f"the secret key is easy to guess: RECOVERY_SECRET_KEY needs {MIN_KEY_LENGTH} random characters": weak_key,
        "RECOVERY_ALLOWED_HOSTS holds *, so a forged Host header would be believed": "*" in settings.ALLOWED_HOSTS,
        "RECOVERY_CSRF_ORIGINS holds an origin without https://, whose forms could be forged on the way": (
            any(not origin.startswith("https://") for origin in settings.RECOVERY_CSRF_ORIGINS)
        ),
    }
    return [fault for fault, found in faults.items() if found]


def refuse_if_unsafe(host: str) -> None:
    """In production mode even loopback is exposed, through the proxy."""
    if (settings.RECOVERY_PRODUCTION or not is_loopback(host)) and (faults := unsafe_settings()):
        where = "in production mode" if is_loopback(host) else f"on {host}, beyond loopback,"
        raise Refused("unsafe_settings", f"will not serve {where} with these settings: {'; '.join(faults)}")
