"""The auditor's filter, and the order for an export, which has the same fields and more."""

from collections.abc import Callable
from typing import Any

from django import forms

from recovery.domain import fields
from recovery.domain.errors import BadInput
from recovery.domain.exporting import Format, Order, View, check_order, parse_references
from recovery.readers.choices import parse_since
from recovery.web.words import label

VIEWS = {
    View.ACCEPTED_RISKS: "Accepted risks",
    View.SELF_APPROVALS: "Self-approvals",
    View.DUPLICATES: "Duplicates",
    View.REFUSALS: "Refusals",
}
EFFECTS = "effects"
_OUTPUTS = {
    Format.BUNDLE: "Signed bundle: logs, entries and proofs, to verify offline",
    Format.HTML: "Page: the recovery logs, to read or print to PDF",
    Format.CSV: "Spreadsheet: one row for each entry",
    EFFECTS: "Population: one row for each effect, with a signed count",
    Format.JSONL: "Feed: sealed entries as JSON Lines",
}


class _Parsed(forms.CharField):
    def __init__(self, parse: Callable[[str], Any], **options: Any) -> None:
        super().__init__(required=False, **options)
        self.parse = parse

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return self.parse(text) if text else None
        except BadInput as error:
            raise forms.ValidationError("%(cause)s", params={"cause": error.cause}) from None


def _day(example: str) -> forms.TextInput:
    return forms.TextInput({"placeholder": example})


class EntryFilter(forms.Form):
    by = _Parsed(fields.name, label="Person")
    workflow = _Parsed(fields.name, label="Workflow")
    kind = _Parsed(fields.name, label="Kind", widget=forms.Select)
    since = _Parsed(parse_since, label="Since (UTC)", widget=_day("2026-03-01"))
    until = _Parsed(parse_since, label="Before (UTC)", widget=_day("2026-04-01"))
    view = forms.TypedChoiceField(
        choices=[("", "All entries"), *VIEWS.items()], coerce=View, required=False, label="View"
    )

    def offer(self, kinds: list[str]) -> None:
        listed = sorted({*kinds, self["kind"].value() or ""} - {""}, key=label)
        self.fields["kind"].widget.choices = [("", "Any"), *((kind, label(kind)) for kind in listed)]

    def clean(self) -> None:
        if not self.errors:
            try:
                check_order(self.order())
            except BadInput as error:
                self.add_error(None, error.cause)

    def order(self) -> Order:
        given = {name: value for name, value in self.cleaned_data.items() if value}
        output = given.pop("output", Format.BUNDLE)
        return Order(Format.CSV if output == EFFECTS else Format(output), effects=output == EFFECTS, **given)


class ExportForm(EntryFilter):
    output = forms.ChoiceField(choices=_OUTPUTS.items(), widget=forms.RadioSelect, initial=Format.BUNDLE, label="As")
    run = _Parsed(fields.name, label="Run")
    tool = _Parsed(fields.name, label="Tool")
    references = _Parsed(
        parse_references,
        label="Receipts or order numbers",
        help_text="Paste a column. The export names those that were not found.",
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
    )
    without_arguments = forms.BooleanField(
        required=False, label="Leave arguments out, for a reader who may not see them"
    )
