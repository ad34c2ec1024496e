"""Times are shown in the browser's zone, which times.js puts in a cookie. Without it they are in UTC."""

from collections.abc import Callable
from functools import cache
from zoneinfo import available_timezones

from django.http import HttpRequest, HttpResponse
from django.utils import timezone

Handler = Callable[[HttpRequest], HttpResponse]

_known_zones = cache(available_timezones)


def middleware(get_response: Handler) -> Handler:
    def in_the_users_zone(request: HttpRequest) -> HttpResponse:
        name = request.COOKIES.get("recovery_zone")
        with timezone.override(name if name and name in _known_zones() else None):
            return get_response(request)

    return in_the_users_zone
