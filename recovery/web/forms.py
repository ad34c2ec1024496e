"""The forms for accounts. The services judge names and passwords."""

from typing import Any

from django import forms
from django.contrib.auth.forms import UsernameField

PASSWORD_HINT = "At least 10 characters, and not a common one."
NOT_CURRENT = "That is not your current password."


def new_password(label: str, hint: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, strip=False, widget=widget, help_text=hint)


def current_password(label: str) -> forms.CharField:
    return forms.CharField(label=label, strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))


def one_time_code(*, autofocus: bool) -> forms.CharField:
    attributes = {"autocomplete": "one-time-code", "autocapitalize": "none", "autofocus": autofocus}
    return forms.CharField(label="Code", max_length=40, widget=forms.TextInput(attributes))


class SignInForm(forms.Form):
    username = UsernameField(label="User name", max_length=150, widget=forms.TextInput({"autofocus": True}))
    password = current_password("Password")


class CodeForm(forms.Form):
    code = one_time_code(autofocus=True)


class ProofForm(forms.Form):
    current = current_password("Your password")
    code = one_time_code(autofocus=False)


class AccountForm(forms.Form):
    name = forms.CharField(label="User name", widget=forms.TextInput({"autocomplete": "username"}))
    email = forms.EmailField(label="Email", required=False, help_text="Optional. It is matched against a run's owner.")
    password = new_password("Password", PASSWORD_HINT)


class SetupForm(AccountForm):
    works_alone = forms.BooleanField(
        label="I work alone",
        required=False,
        help_text="You get every role, and confirm a risky decision by typing instead of asking a second person.",
    )


class PasswordForm(forms.Form):
    current = current_password("Current password")
    password = new_password("New password", PASSWORD_HINT)
    repeated = new_password("New password again")

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("password") != self.cleaned_data.get("repeated"):
            self.add_error("repeated", "The two passwords differ.")
        return self.cleaned_data
