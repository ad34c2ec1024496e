"""An admin's pages of webhooks, and each one's delivery log."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from recovery.domain.errors import BadInput, Refused
from recovery.models import Role
from recovery.selectors.webhooks import webhooks as all_webhooks
from recovery.services.webhooks import add_webhook, remove_webhook, secret_of
from recovery.web.admin_forms import WebhookForm
from recovery.web.http import Context, actor_of, page_of, require_anywhere, status_of


@never_cache
@require_http_methods(["GET", "POST"])
def webhooks(request: HttpRequest) -> HttpResponse:
    """A new secret is shown in the answer itself. A redirect would have to keep it somewhere."""
    form, secret = WebhookForm(request.POST or None), ""
    if form.is_valid():
        try:
            secret = secret_of(add_webhook(actor=actor_of(request), **form.cleaned_data))
            form = WebhookForm()
        except (BadInput, Refused) as error:
            form.add_error(None, str(error))
    return _page(request, {"form": form, "secret": secret}, 400 if form.errors else 200)


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        remove_webhook(actor=actor_of(request), id=pk)
    except (BadInput, Refused) as error:
        return _page(request, {"form": WebhookForm(), "error": error}, status_of(error))
    messages.success(request, "Removed the webhook and its log.")
    return redirect("webhooks")


@require_safe
def log(request: HttpRequest, pk: int) -> HttpResponse:
    require_anywhere(request, Role.ADMIN)
    webhook = get_object_or_404(all_webhooks(), pk=pk)
    page = page_of(webhook.deliveries.order_by("-id"), request.GET.get("page"))
    return render(request, "admin/webhook.html", {"section": "webhooks", "webhook": webhook, "page": page})


def _page(request: HttpRequest, context: Context, status: int) -> HttpResponse:
    require_anywhere(request, Role.ADMIN)
    context |= {"section": "webhooks", "webhooks": all_webhooks()}
    return render(request, "admin/webhooks.html", context, status=status)
