"""The accounts of people who sign in through the OpenID Connect provider."""

from django.conf import settings
from django.db.models import Q

from recovery.domain.errors import BadInput, Refused
from recovery.domain.identities import Identity
from recovery.models import Actor, Authenticator, Role, User
from recovery.services import accounts, audit
from recovery.services.locks import lock_job
from recovery.services.sign_ins import STRANGER

PROVIDER = Actor.system("the sign-in provider")


def admit(identity: Identity, *, address: str | None) -> User:
    """The person's account, made or brought up to date with their groups."""
    known = User.objects.filter(identity=identity.key).first()
    attempt = {"method": "provider", "address": address, "user": identity.user_name or None}
    with audit.refusals_logged("user.signed_in", known.actor if known else STRANGER, attempt):
        lock_job("users")
        user = User.objects.filter(identity=identity.key).first()
        if user and user.is_active and not identity.roles:
            _follow(user, identity, email=user.email)
            accounts.end_sessions(user)
            raise audit.KeptRefusal("no_role", _NO_ROLE)
        if not identity.roles:
            raise Refused("no_role", _NO_ROLE)
        if refusal := _why_not(user := user or _awaited(identity), identity):
            if user and user.is_active and user.identity:
                _follow(user, identity, email=user.email)  # A role that is gone must not live on in their tokens.
            raise audit.KeptRefusal(refusal.code, refusal.reason)
        if not user:
            return _add(identity)
        if not user.identity:
            user.identity = identity.key
            audit.record("user.linked", PROVIDER, {"user": user.username, "identity": identity.key})
        _follow(user, identity, email=identity.email)
        return user


_NO_ROLE = "None of your groups at the provider has a role here. Ask whoever manages them."


def _awaited(identity: Identity) -> User | None:
    """The account that an admin has set aside for this verified address."""
    waiting = User.objects.filter(by_provider=True, identity="").exclude(email="")
    # As bytes, only ASCII changes case. As text, the Kelvin sign would pass for a k.
    return next((each for each in waiting if each.email.encode().lower() == identity.email.encode().lower()), None)


def _why_not(user: User | None, identity: Identity) -> Refused | None:
    if user and not user.is_active:
        return Refused("deactivated", "Your account is deactivated. An admin can reactivate it.")
    if not identity.email:
        return Refused("no_email", "The provider gave no verified email address, by which your own runs are known.")
    # Two accounts would let one person second their own decision, or come back after a deactivation.
    taken = Q(email__iexact=identity.email) | Q(username__iexact=identity.email)
    if not user:
        taken |= Q(username__iexact=identity.user_name) | Q(email__iexact=identity.name)
    is_news = not user or user.email.lower() != identity.email.lower()
    if is_news and User.objects.filter(taken).exclude(pk=user.pk if user else 0).exists():
        reason = "Another account has your name or email address. If it is yours, an admin can move it to the provider."
        return Refused("account_exists", reason)
    return None


def _add(identity: Identity) -> User:
    user = User(username=identity.user_name, by_provider=True, identity=identity.key)
    user.set_unusable_password()
    _remember_names(user, identity, identity.email)
    accounts.set_access(user, email=identity.email, roles=_roles(identity), sees_arguments=identity.sees_arguments)
    detail = {"user": user.username, "identity": identity.key, "groups": identity.groups}
    audit.record("user.added", PROVIDER, accounts.access_of(user) | detail)
    return user


def _follow(user: User, identity: Identity, *, email: str) -> None:
    before = accounts.access_of(user)
    _remember_names(user, identity, email)
    accounts.set_access(user, email=email, roles=_roles(identity), sees_arguments=identity.sees_arguments)
    accounts.record_change(PROVIDER, user, before, groups=identity.groups)


def _remember_names(user: User, identity: Identity, email: str) -> None:
    """A new name or address at the provider must not make someone a stranger to their own runs."""
    user.other_names = sorted({*user.other_names, user.email, identity.name} - {"", user.username, email})


def _roles(identity: Identity) -> dict[Role, list[str]]:
    return {Role(role): workflows for role, workflows in identity.roles.items()}


def move_to_provider(*, actor: Actor, name: str) -> User:
    """The account goes to whoever next signs in with its email address, verified. Its password stops working."""
    with audit.refusals_logged("user.moved_to_provider", actor, {"user": name}):
        user = accounts.locked_user(actor, name)
        if not settings.RECOVERY_OIDC:
            raise BadInput("this console has no provider; set RECOVERY_OIDC_ISSUER first")
        if not user.email or User.objects.filter(email__iexact=user.email).count() > 1:
            raise BadInput(f"give {user} an email address that no other account has; the provider must verify it")
        user.by_provider, user.identity = True, ""
        user.set_unusable_password()  # Which also ends the sessions.
        user.save()
        Authenticator.objects.filter(user=user).delete()
        audit.record("user.moved_to_provider", actor, {"user": user.username, "email": user.email})
        return user


def make_local(*, actor: Actor, name: str) -> User:
    """The account keeps its roles, and has no password until one is set. Sessions that the provider began end."""
    with audit.refusals_logged("user.made_local", actor, {"user": name}):
        user = accounts.locked_user(actor, name)
        if not user.by_provider:
            raise BadInput(f"{user} is a local account already")
        user.by_provider, user.identity = False, ""
        user.save()
        accounts.end_sessions(user)
        audit.record("user.made_local", actor, {"user": user.username})
        return user
