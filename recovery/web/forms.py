"""The forms for accounts. The services judge names and passwords."""

from typing import Any

from django import forms

PASSWORD_HINT = "At least 10 characters, and not a common one."


def new_password(label: str, hint: str = "") -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, strip=False, widget=widget, help_text=hint)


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
    current = forms.CharField(
        label="Current password", strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )
    password = new_password("New password", PASSWORD_HINT)
    repeated = new_password("New password again")

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("password") != self.cleaned_data.get("repeated"):
            self.add_error("repeated", "The two passwords differ.")
        return self.cleaned_data
