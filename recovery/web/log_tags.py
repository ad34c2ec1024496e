"""Template filters for the recovery log. The settings make them built in."""

from django import template
from django.utils.html import format_html

from recovery.domain.logs.decisions import detail_shown
from recovery.domain.times import parse_time
from recovery.domain.trial_policy import is_trial
from recovery.domain.values import Json, JsonObject
from recovery.web import words

register = template.Library()
register.filter("seconds", words.exact_duration)
register.filter("is_trial", is_trial)
register.filter("detail_shown", detail_shown)


@register.filter
def when(time: str | None) -> str:
    """A time as a document gives it."""
    if not time:
        return "an unknown time"
    return format_html('<time datetime="{}">{}</time>', time, words.local_time(parse_time(time)))


@register.filter
def both_tests(test: JsonObject) -> list[Json]:
    return [test["at_the_decision"], test["at_the_claim"]]


@register.filter
def checks_side_by_side(test: JsonObject) -> list[tuple[str, list[Json]]]:
    sides: list[JsonObject] = [each["checks"] if each else {} for each in both_tests(test)]
    return [(name, [side.get(name) for side in sides]) for name in sides[0] | sides[1]]
