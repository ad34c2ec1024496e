"""The admin's forms. The services judge what is typed."""

import csv
from collections.abc import Iterable
from typing import Any

from django import forms

from recovery.models import Event


class WorkflowsField(forms.CharField):
    """Names with commas between. A name that holds a comma goes in double quotes."""

    def __init__(self, **options: Any) -> None:
        hint = "With commas between. Leave it empty for all workflows."
        super().__init__(**{"required": False, "help_text": hint} | options)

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


class WebhookForm(forms.Form):
    url = forms.CharField(label="Address", widget=forms.URLInput, help_text="It may not hold a password or a token.")
    events = forms.MultipleChoiceField(
        choices=[(event, event) for event in Event.values],
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Tick none for all events.",
    )
    workflows = WorkflowsField()
