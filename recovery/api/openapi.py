"""Teaches drf-spectacular about msgspec's structs, the two ways to sign in, and the errors."""

from typing import Any

import msgspec
from django.conf import settings
from drf_spectacular.extensions import OpenApiAuthenticationExtension, OpenApiSerializerExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.utils import Direction

from recovery.api import problems
from recovery.api.access import BearerToken, BrowserSession

_ERRORS = {
    400: "`bad_input`",
    401: "`unauthenticated`",
    403: "`forbidden`",
    404: "`not_found`",
    409: "A rule refuses it, and `code` says which.",
    413: "`too_large`",
    429: "`rate_limited`",
    503: "`unavailable` or `busy`",
}
_RETRY_AFTER = {"Retry-After": {"description": "Seconds to wait.", "required": True, "schema": {"type": "integer"}}}


class Operation(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            shape = self.resolve_serializer(problems.Problem, "response")  # type: ignore[arg-type]  # See Structs.
            content = {problems.CONTENT_TYPE: {"schema": shape.ref}}
            for status, description in _ERRORS.items():
                if self.method != "GET" or status not in (409, 413):
                    headers = {"headers": _RETRY_AFTER} if status in (429, 503) else {}
                    operation["responses"][str(status)] = {"description": description, "content": content, **headers}
            if "requestBody" in operation:
                operation["requestBody"]["required"] = True
        return operation

    def map_parsers(self) -> list[Any]:
        return ["application/json"]


class Structs(OpenApiSerializerExtension):
    target_class = "msgspec.Struct"
    match_subclasses = True

    def get_name(self, auto_schema: AutoSchema, direction: Direction) -> str:
        return str(self.target.__name__)

    def get_identity(self, auto_schema: AutoSchema, direction: Direction) -> Any:
        return self.target.__name__

    def map_serializer(self, auto_schema: AutoSchema, direction: Direction) -> dict[str, Any]:
        _, schemas = msgspec.json.schema_components([self.target], ref_template="#/components/schemas/{name}")
        own = schemas.pop(self.target.__name__)
        for name, schema in schemas.items():
            auto_schema.registry.register_on_missing(ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, name))
        return dict(own)


class TokenScheme(OpenApiAuthenticationExtension):
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        return {"type": "http", "scheme": "bearer", "description": "From `recovery-console token add`."}


class SessionScheme(OpenApiAuthenticationExtension):
    target_class = BrowserSession
    name = "session"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        description = "A signed-in browser. A POST also needs the `X-CSRFToken` header."
        return {"type": "apiKey", "in": "cookie", "name": settings.SESSION_COOKIE_NAME, "description": description}
