"""A local account's second step: codes from an authenticator app (RFC 6238), and recovery codes."""

import base64
import secrets
from contextlib import suppress

from cryptography.fernet import Fernet, InvalidToken
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.crypto import constant_time_compare, salted_hmac

from recovery.domain.errors import BadInput, Refused
from recovery.domain.values import hash_of_secret
from recovery.models import Actor, Authenticator, User
from recovery.services import audit
from recovery.services.accounts import end_sessions, locked_user, require_local
from recovery.services.locks import lock_job

STEP_SECONDS = 30
DIGITS = 6
SECRET_BYTES = 20
RECOVERY_CODES = 10
RECOVERY_CODE_BYTES = 10
OFFER_SECONDS = 3600


def offer(user: User) -> str:
    """A new secret, encrypted for this user. The form carries it, so nothing is stored until a code proves it."""
    return _cipher(user).encrypt(secrets.token_bytes(SECRET_BYTES)).decode()


def key_and_uri(user: User, offered: str) -> tuple[str, str]:
    """The secret as it is typed into an app, and as it is scanned."""
    secret = _offered_secret(user, offered)
    return base64.b32encode(secret).decode(), _totp(secret).get_provisioning_uri(user.username, "Recovery Console")


@transaction.atomic
def enrol(user: User, *, offered: str, code: str) -> list[str]:
    """Gives the recovery codes, which cannot be had again, and ends the user's sessions."""
    lock_job("users")
    require_local(user)
    if Authenticator.objects.filter(user=user).exists():
        raise Refused("enrolled", "This account already has an authenticator.")
    if (step := _step_of(_offered_secret(user, offered), _tidy(code))) is None:
        raise BadInput("That is not the app's code. Check the time on the device, and try the next one.")
    codes = _issue_codes(Authenticator(user=user, encrypted_secret=offered, last_step=step))
    end_sessions(user)
    audit.record("user.authenticator_added", user.actor, {"user": user.username})
    return codes


@transaction.atomic
def spend_code(user: User, typed: str) -> str:
    """Each code works once. Gives the kind that it was."""
    code = _tidy(typed)
    if not (held := Authenticator.objects.select_for_update().filter(user=user).first()):
        raise Refused("wrong_code", "This account has no authenticator.")
    if hash_of_secret(code) in held.recovery_hashes:
        held.recovery_hashes.remove(hash_of_secret(code))
        held.save()
        return "recovery code"
    try:
        step = _step_of(_cipher(user).decrypt(held.encrypted_secret), code)
    except InvalidToken:
        reason = "The console's secret key has changed. Use a recovery code, or ask an admin for a reset."
        raise Refused("key_changed", reason) from None
    if step is None or step <= held.last_step:
        raise Refused("wrong_code", "That code is wrong, or has been used.")
    held.last_step = step
    held.save()
    return "code"


@transaction.atomic
def renew_codes(user: User) -> list[str]:
    if not (held := Authenticator.objects.select_for_update().filter(user=user).first()):
        raise BadInput("this account has no authenticator")
    audit.record("user.recovery_codes_renewed", user.actor, {"user": user.username})
    return _issue_codes(held)


@transaction.atomic
def remove_own(user: User) -> None:
    if Authenticator.objects.filter(user=user).delete()[0]:
        audit.record("user.authenticator_removed", user.actor, {"user": user.username})


def reset(*, actor: Actor, name: str) -> User:
    """For a lost device, which may still be signed in: the user's sessions end."""
    with audit.refusals_logged("user.authenticator_reset", actor, {"user": name}):
        user = locked_user(actor, name)
        if not Authenticator.objects.filter(user=user).delete()[0]:
            raise BadInput(f"{user} has no authenticator")
        end_sessions(user)
        audit.record("user.authenticator_reset", actor, {"user": user.username})
        return user


def _issue_codes(held: Authenticator) -> list[str]:
    codes = [base64.b32encode(secrets.token_bytes(RECOVERY_CODE_BYTES)).decode().lower() for _ in range(RECOVERY_CODES)]
    held.recovery_hashes = [hash_of_secret(code) for code in codes]
    held.save()
    return ["-".join(code[start : start + 4] for start in range(0, len(code), 4)) for code in codes]


def _offered_secret(user: User, offered: str) -> bytes:
    with suppress(InvalidToken, ValueError):
        return _cipher(user).decrypt(offered, ttl=OFFER_SECONDS)
    raise Refused("offer_expired", "That key was too old. Scan this new one.")


def _step_of(secret: bytes, code: str) -> int | None:
    """A step to either side is allowed for, since clocks drift and people type slowly."""
    now = int(timezone.now().timestamp()) // STEP_SECONDS
    steps = (now + 1, now, now - 1)
    return next((at for at in steps if constant_time_compare(_totp(secret).generate(at * STEP_SECONDS), code)), None)


def _totp(secret: bytes) -> TOTP:
    return TOTP(secret, DIGITS, SHA1(), STEP_SECONDS)


def _cipher(user: User) -> Fernet:
    key = salted_hmac("authenticator", str(user.pk), settings.SECRET_KEY, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def _tidy(typed: str) -> str:
    return "".join(typed.replace("-", " ").lower().split())
