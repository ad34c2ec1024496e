"""How lists are narrowed, for the pages and the API alike. Each set takes rows that the actor may already see."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

import django_filters as filters
from django import forms
from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.db.models.lookups import Contains

from recovery.domain import fields
from recovery.domain.actions import Outcome
from recovery.domain.approvals import Status
from recovery.domain.checks import CHECKS
from recovery.domain.errors import BadInput
from recovery.domain.exporting import View
from recovery.domain.flags import MEANINGS
from recovery.domain.runs import State
from recovery.domain.times import parse_time
from recovery.models import Drill, Proposal
from recovery.selectors import entries

MAX_ID = 2**63 - 1
NO_ONE = "no one"  # No user name can hold a space.


def _invalid(error: BadInput) -> forms.ValidationError:
    """The cause may quote a `%`, and django-filter takes every message for a format."""
    return forms.ValidationError("%(cause)s", params={"cause": error.cause})


class _NameField(forms.CharField):
    def to_python(self, value: Any) -> str:
        try:
            return fields.name(value) if value else ""
        except BadInput as error:
            raise _invalid(error) from None


class _TimeField(forms.DateTimeField):
    def to_python(self, value: Any) -> datetime | None:
        try:
            return parse_time(value) if value else None
        except BadInput as error:
            raise _invalid(error) from None


class Name(filters.CharFilter):  # type: ignore[misc]  # django-filter has no type hints.
    field_class = _NameField


class Time(filters.DateTimeFilter):  # type: ignore[misc]
    field_class = _TimeField


class Id(filters.NumberFilter):  # type: ignore[misc]
    field_class = forms.IntegerField

    def __init__(self, field_name: str) -> None:
        super().__init__(field_name, min_value=1, max_value=MAX_ID, help_text="Its id.")


def _one_of(values: Iterable[str], **options: Any) -> Any:
    return filters.ChoiceFilter(choices=[(str(each), str(each)) for each in values], **options)


def _yes_or_no() -> Any:
    """Unlike BooleanFilter, it refuses what it does not understand."""
    return filters.TypedChoiceFilter(choices=[("true", "true"), ("false", "false")], coerce="true".__eq__)


class Filters(filters.FilterSet):  # type: ignore[misc]
    def lists(self, rows: QuerySet[Any], column: str, value: str) -> QuerySet[Any]:
        """For a column of words with spaces between."""
        spaced = Concat(Value(" "), column, Value(" "), output_field=TextField())
        return rows.filter(Contains(spaced, f" {value} "))

    def assigned_to(self, rows: QuerySet[Any], _: str, value: str) -> QuerySet[Any]:
        return rows.filter(assignee=None) if value == NO_ONE else rows.filter(assignee__username__iexact=value)


class RunFilter(Filters):
    workflow = Name()
    name = Name()
    search = Name("name", "icontains", help_text="Part of the run's name.")
    state = _one_of(State)
    verdict = _one_of(["ready", "blocked"], method="with_verdict")
    blocker = _one_of(CHECKS, field_name="blockers", method="lists")
    blockers = Name(help_text="Exactly these, in the order of the run's `blockers`, with spaces between.")
    assignee = Name(method="assigned_to", help_text=f"A user name, or `{NO_ONE}`.")
    stuck = _yes_or_no()
    after = Time("since", "gte", help_text="Last moved at or after this time.")
    before = Time("since", "lt")

    def with_verdict(self, rows: QuerySet[Any], _: str, value: str) -> QuerySet[Any]:
        return rows.filter(Q(blockers="") if value == "ready" else ~Q(blockers=""))


class ActionFilter(Filters):
    workflow = Name()
    run = Id("run_id")
    action = Name("key")
    tool = Name()
    # Never the arguments: a match would give them away.
    search = Name("key", "icontains", help_text="Part of the action's key.")
    outcome = _one_of(Outcome)
    flag = _one_of(MEANINGS, field_name="flags", method="lists")
    approval = _one_of(Status)
    assignee = Name(method="assigned_to", help_text=f"A user name, or `{NO_ONE}`.")
    in_doubt = _yes_or_no()
    after = Time("since", "gte", help_text="Its doubt or wait began at or after this time.")
    before = Time("since", "lt")


class ProposalFilter(Filters):
    workflow = Name()
    run = Id("run_id")
    kind = _one_of(Proposal.Kind)
    status = _one_of(Proposal.Status)
    by = Name("maker__username", "iexact")


class AuditFilter(Filters):
    workflow = Name()
    run = Id("run_id")
    kind = Name()
    by = Name(method="made_by")
    refused = _yes_or_no()
    view = _one_of(View, method="in_view")
    after = Time("at", "gte")
    before = Time("at", "lt")

    def made_by(self, rows: QuerySet[Any], _: str, value: str) -> QuerySet[Any]:
        return entries.made_by(rows, value)

    def in_view(self, rows: QuerySet[Any], _: str, value: str) -> QuerySet[Any]:
        return entries.in_view(rows, View(value))


class RecordFilter(Filters):
    type = Name()
    action = Name()


class CommentFilter(Filters):
    action = Name()


class DrillFilter(Filters):
    workflow = Name()
    version = Name()
    status = _one_of(Drill.Status)
