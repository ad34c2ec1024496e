"""The admin's forms. The services judge what is typed."""

import csv
from collections.abc import Iterable
from typing import Any, cast

from django import forms

from recovery.domain.values import JsonObject, digest
from recovery.models import Event, QueueName, Role, Topic
from recovery.web.forms import PASSWORD_HINT, AccountForm, new_password
from recovery.web.words import label

ROLE_HINTS = {
    Role.OPERATOR: "Settles actions and resumes runs.",
    Role.APPROVER: "Signs off actions and risky decisions.",
    Role.AUDITOR: "Reads and exports, and changes nothing.",
    Role.ADMIN: "Sets the whole console up, and decides nothing.",
}


class WorkflowsField(forms.CharField):
    """Names with commas between. A name that holds a comma goes in double quotes."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, help_text="With commas between. Leave it empty for all workflows.", **options)

    def prepare_value(self, value: str | Iterable[str] | None) -> str | None:
        if value is None or isinstance(value, str):
            return value
        return ", ".join('"' + name.replace('"', '""') + '"' if {",", '"'} & set(name) else name for name in value)

    def clean(self, value: Any) -> list[str]:
        try:
            rows = list(csv.reader(super().clean(value).splitlines(), skipinitialspace=True))
        except csv.Error:
            raise forms.ValidationError("That is too long for a workflow's name.") from None
        return [name.strip() for row in rows for name in row if name.strip()]


class UserForm(AccountForm):
    roles = forms.TypedMultipleChoiceField(choices=Role.choices, coerce=Role, widget=forms.CheckboxSelectMultiple)
    workflows = WorkflowsField()
    sees_arguments = forms.BooleanField(
        label="May see arguments and results", required=False, help_text="Operators and approvers start with it."
    )

    def clean_sees_arguments(self) -> bool | None:
        """Left unticked, the roles decide."""
        return self.cleaned_data["sees_arguments"] or None


class AccessForm(forms.Form):
    email = forms.EmailField(required=False, help_text="For notifications. It is also matched against a run's owner.")
    sees_arguments = forms.BooleanField(
        label="May see arguments and results", required=False, help_text="Nobody can decide or approve without it."
    )
    seen = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(self, access: JsonObject, data: Any = None) -> None:
        super().__init__(data, initial=access | {"seen": digest(access)})
        for role, hint in ROLE_HINTS.items():
            held = access["roles"].get(role)
            self.fields[role.value] = forms.BooleanField(required=False, initial=held is not None, help_text=hint)
            if role != Role.ADMIN:
                self.fields[f"{role}_of"] = WorkflowsField(label=f"{role.label} of", initial=held)

    def role_fields(self) -> list[list[forms.BoundField]]:
        return [[self[name] for name in (role.value, f"{role}_of") if name in self.fields] for role in Role]

    def arguments(self) -> dict[str, Any]:
        given = self.cleaned_data
        roles = {role: given.get(f"{role}_of", []) for role in Role if given[role.value]}
        return {"roles": roles} | {name: given[name] for name in ("email", "sees_arguments", "seen")}


class NewPasswordForm(forms.Form):
    password = new_password("New password", f"{PASSWORD_HINT} It signs them out everywhere.")


class WebhookForm(forms.Form):
    url = forms.CharField(label="Address", widget=forms.URLInput, help_text="It may not hold a password or a token.")
    events = forms.MultipleChoiceField(
        choices=[(event, event) for event in Event.values],
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick none for all but log.head, which must be asked for.",
    )
    workflows = WorkflowsField()


class InterestsForm(forms.Form):
    topics = forms.MultipleChoiceField(
        label="Tell of",
        choices=Topic.choices,
        initial=Topic.values,
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )
    queues = forms.MultipleChoiceField(
        label="In the queues", initial=QueueName.values, required=False, widget=forms.CheckboxSelectMultiple
    )
    workflows = WorkflowsField()

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.offer(QueueName.values)

    def offer(self, queues: Iterable[str]) -> None:
        cast(forms.MultipleChoiceField, self.fields["queues"]).choices = [(queue, label(queue)) for queue in queues]


class ChannelForm(InterestsForm):
    name = forms.CharField(help_text="Such as #agents-on-call. Only this page and the log use it.")
    variable = forms.CharField(
        widget=forms.TextInput({"class": "code", "spellcheck": "false", "autocomplete": "off"}),
        help_text="The workers’ environment variable that holds the incoming webhook’s address, such as "
        "RECOVERY_SECRET_CHAT. Do not type the address: it is a secret.",
    )

    field_order = ["name", "variable"]
