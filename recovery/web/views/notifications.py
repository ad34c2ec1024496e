"""A person's choice of email, and the admin's page of chat channels and of all that was sent."""

from typing import cast

from django.conf import settings
from django.contrib import messages
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

from recovery.domain.errors import BadInput, Refused
from recovery.models import Channel, QueueName, Role, User
from recovery.selectors.notices import QUEUES_OF, message_log, subscription_of
from recovery.services import subscriptions
from recovery.web.admin_forms import ChannelForm, InterestsForm
from recovery.web.http import Context, actor_of, page_of, require_anywhere, status_of

OWN_MESSAGES = 10
TEST_SENT = "A worker is sending the test. Reload this page to see how it went."


@require_http_methods(["GET", "POST"])
def own(request: HttpRequest) -> HttpResponse:
    user, testing, error = cast(User, request.user), "test" in request.GET, None
    covered = [queue for role, queues in QUEUES_OF.items() if user.actor.has_anywhere(role) for queue in queues]
    form = InterestsForm(None if testing else request.POST or None, initial=model_to_dict(subscription_of(user)))
    form.offer(covered)
    try:
        if request.method == "POST" and testing:
            subscriptions.send_test(actor=user.actor)
            return _done(request, TEST_SENT, "notifications")
        if form.is_valid():
            # A queue that was not offered stays on, for the day when they get its role.
            queues = form.cleaned_data["queues"] + [queue for queue in QueueName.values if queue not in covered]
            subscriptions.subscribe(actor=user.actor, **form.cleaned_data | {"queues": queues})
            return _done(request, "Saved.", "notifications")
    except (BadInput, Refused) as problem:
        error = problem
    context = {
        "section": "notifications",
        "form": form,
        "error": error,
        "covered": covered,
        "why_not": subscriptions.why_no_email(user.actor),
        "log": message_log().filter(user=user)[:OWN_MESSAGES],
    }
    status = status_of(error) if error else 400 if form.errors else 200
    return render(request, "accounts/notifications.html", context, status=status)


@require_http_methods(["GET", "POST"])
def channels(request: HttpRequest) -> HttpResponse:
    form = ChannelForm(request.POST or None)
    if form.is_valid():
        try:
            channel = subscriptions.add_channel(actor=actor_of(request), **form.cleaned_data)
            return _done(request, f"Added {channel.name}.", "channels")
        except (BadInput, Refused) as error:
            form.add_error(None, str(error))
    return _page(request, {"form": form}, 400 if form.errors else 200)


@require_POST
def change_channel(request: HttpRequest, pk: int) -> HttpResponse:
    channel, removing = get_object_or_404(Channel, pk=pk), "remove" in request.GET
    service = subscriptions.remove_channel if removing else subscriptions.send_test
    try:
        service(actor=actor_of(request), channel=channel)
    except Refused as error:
        return _page(request, {"form": ChannelForm(), "error": error}, status_of(error))
    return _done(request, f"Removed {channel.name}." if removing else TEST_SENT, "channels")


def _done(request: HttpRequest, words: str, page: str) -> HttpResponse:
    messages.success(request, words)
    return redirect(page)


def _page(request: HttpRequest, context: Context, status: int) -> HttpResponse:
    require_anywhere(request, Role.ADMIN)
    workers = User.objects.filter(is_active=True, roles__role__in=QUEUES_OF).distinct()
    context |= {
        "section": "channels",
        "base_url": settings.RECOVERY_BASE_URL,
        "mail_host": settings.EMAIL_HOST,
        "mail_from": settings.DEFAULT_FROM_EMAIL,
        "unreachable": workers.filter(email="").count(),
        "channels": Channel.objects.order_by("name"),
        "page": page_of(message_log(), request.GET.get("page")),
    }
    return render(request, "admin/channels.html", context, status=status)
