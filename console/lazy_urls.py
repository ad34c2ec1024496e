"""Addresses whose views are imported when one is first needed."""

from django.urls import URLResolver
from django.urls.resolvers import RoutePattern


class LazyInclude(URLResolver):
    """Like `path(route, include(module))`, for a module whose `app_name` is `namespace`."""

    def __init__(self, route: str, module: str, namespace: str) -> None:
        super().__init__(RoutePattern(route, is_endpoint=False), module, app_name=namespace, namespace=namespace)

    def _populate(self) -> None:
        """The first `reverse` of any name calls this. A name in this namespace is found without it."""
        if "urlconf_module" in self.__dict__:
            super()._populate()
