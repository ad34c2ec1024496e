"""An admin's page of tokens."""

from datetime import timedelta

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from recovery.domain.errors import BadInput, Refused
from recovery.domain.times import parse_duration
from recovery.models import Role, Token
from recovery.services.tokens import add_token, list_tokens, revoke_token
from recovery.web.http import Context, actor_of, page_of, require_anywhere, status_of


class TokenForm(forms.Form):
    name = forms.CharField(widget=forms.TextInput({"autocapitalize": "none"}), help_text="The audit log uses it.")
    kind = forms.TypedChoiceField(
        choices=Token.Kind.choices, coerce=Token.Kind, initial=Token.Kind.WORKER, widget=forms.RadioSelect
    )
    user = forms.CharField(required=False, help_text="Only for a user token: the person for whom it acts.")
    workflows = forms.CharField(required=False, help_text="With commas between. Leave it empty for all workflows.")
    lifetime = forms.CharField(
        label="Expires after", required=False, help_text="Such as 90d. Leave it empty for never."
    )

    def clean_workflows(self) -> list[str]:
        return [name.strip() for name in self.cleaned_data["workflows"].split(",") if name.strip()]

    def clean_lifetime(self) -> timedelta | None:
        try:
            return parse_duration(text) if (text := self.cleaned_data["lifetime"]) else None
        except BadInput as error:
            raise forms.ValidationError(str(error)) from None


@never_cache
@require_http_methods(["GET", "POST"])
def tokens(request: HttpRequest) -> HttpResponse:
    """A new token is shown in the answer itself. A redirect would have to keep it somewhere."""
    form, made = TokenForm(request.POST or None), {}
    if form.is_valid():
        try:
            secret = add_token(actor=actor_of(request), **form.cleaned_data)
        except (BadInput, Refused) as error:
            form.add_error(None, str(error))
        else:
            form, made = TokenForm(), {"name": form.cleaned_data["name"], "secret": secret}
    return _page(request, {"form": form, "made": made}, 400 if form.errors else 200)


@require_POST
def revoke(request: HttpRequest) -> HttpResponse:
    name = request.POST.get("name", "")
    try:
        revoke_token(actor=actor_of(request), name=name)
    except (BadInput, Refused) as error:
        return _page(request, {"form": TokenForm(), "error": error}, status_of(error))
    messages.success(request, f"Revoked {name}.")
    return redirect("tokens")


def _page(request: HttpRequest, context: Context, status: int) -> HttpResponse:
    page = page_of(list_tokens(actor=require_anywhere(request, Role.ADMIN)), request.GET.get("page"))
    return render(request, "admin/tokens.html", context | {"section": "tokens", "page": page}, status=status)
