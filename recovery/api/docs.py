"""The OpenAPI document and its page. They hold no data, so they need no token."""

from functools import cache

import msgspec
from csp.decorators import csp_update
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from drf_spectacular.generators import SchemaGenerator


@cache
def _document() -> bytes:
    return msgspec.json.encode(SchemaGenerator().get_schema(public=True), enc_hook=str)


@csrf_exempt
@login_not_required
@require_safe
def schema(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_document(), content_type="application/json")


@csrf_exempt
@login_not_required
@require_safe
@csp_update({"img-src": ["'self'", "data:"]})  # Swagger UI's style sheet carries its icons inline.
def page(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")
