"""A request checks a token, locks a row, inserts and updates. A page checks it too, and lists 50 rows with a total."""

from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from .models import Counter, Entry, Key, Row, digest_of

PAGE_SIZE = 50


def _require_token(request: HttpRequest) -> None:
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    if not Key.objects.filter(digest=digest_of(token)).exists():
        raise PermissionDenied


class Entries(APIView):
    def post(self, request: Request, pk: int = 1) -> Response:
        _require_token(request)
        with transaction.atomic():
            counter = Counter.objects.select_for_update().get(pk=pk)
            Entry.objects.create(counter=counter, body=request.data)
            counter.entries += 1
            counter.save(update_fields=["entries"])
        return Response({"entries": counter.entries})


def rows(request: HttpRequest) -> HttpResponse:
    _require_token(request)
    page = Paginator(Row.objects.order_by("id"), PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "rows.html", {"page": page})


urlpatterns = [path("entries", Entries.as_view()), path("entries/<int:pk>", Entries.as_view()), path("rows", rows)]
