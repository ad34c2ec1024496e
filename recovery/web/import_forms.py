"""The forms for an upload and for a source."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django import forms

from recovery.domain import fields
from recovery.domain.errors import BadInput
from recovery.domain.times import parse_duration
from recovery.models import Source
from recovery.readers.choices import Choices, parse_prefix, parse_since

T = TypeVar("T")


def _parsed(parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except BadInput as error:
        raise forms.ValidationError(str(error)) from None


class ChoicesForm(forms.Form):
    since = forms.CharField(
        required=False, help_text="A date such as 2026-03-02. Runs that were last active earlier are left out."
    )
    workflow = forms.CharField(required=False, help_text="For a framework’s files, unless a rule below names one.")
    workflow_key = forms.CharField(
        label="Workflow by metadata", required=False, help_text="The key in a thread’s metadata that names it."
    )
    workflow_prefixes = forms.CharField(
        label="Workflow by id prefix",
        required=False,
        widget=forms.Textarea({"rows": 2, "class": "code"}),
        help_text="One on each line, such as refund-=refunds.",
    )

    def _name(self, field: str) -> str | None:
        return _parsed(fields.name, text) if (text := self.cleaned_data[field]) else None

    def clean_since(self) -> datetime | None:
        return _parsed(parse_since, text) if (text := self.cleaned_data["since"]) else None

    def clean_workflow(self) -> str | None:
        return self._name("workflow")

    def clean_workflow_key(self) -> str | None:
        return self._name("workflow_key")

    def clean_workflow_prefixes(self) -> dict[str, str]:
        lines = self.cleaned_data["workflow_prefixes"].splitlines()
        return dict(_parsed(parse_prefix, line) for line in lines if line.strip())

    def arguments(self) -> dict[str, Any]:
        """For the service: `choices`, and the form's other fields."""
        given = dict(self.cleaned_data)
        chosen = {name: given.pop(name) for name in Choices.__struct_fields__ if name in given}
        return given | {"choices": Choices(**chosen)}


class UploadForm(ChoicesForm):
    run = forms.CharField(required=False, help_text="Another name for the one run in a framework’s files.")

    def clean_run(self) -> str | None:
        return self._name("run")


class SourceForm(ChoicesForm):
    field_order = ["name", "kind", "location", "every"]

    name = forms.CharField(help_text="The audit log uses it.")
    kind = forms.TypedChoiceField(
        choices=Source.Kind.choices, coerce=Source.Kind, initial=Source.Kind.FOLDER, widget=forms.RadioSelect
    )
    location = forms.CharField(
        help_text="A folder’s full path on the workers’ machines. For a database, the name of the workers’ environment "
        "variable that holds its URL, such as RECOVERY_SECRET_AGENTS."
    )
    every = forms.CharField(label="Import every", initial="1m", help_text="Keep it shorter than stale_after.")

    def clean_every(self) -> timedelta:
        return _parsed(parse_duration, self.cleaned_data["every"])
