"""One request: it checks a token, locks a row, inserts and updates."""

from django.db import transaction
from django.urls import path
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from benchmarks.bare.models import Counter, Entry, Key, digest_of


class Entries(APIView):
    def post(self, request: Request) -> Response:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not Key.objects.filter(digest=digest_of(token)).exists():
            raise PermissionDenied
        with transaction.atomic():
            counter = Counter.objects.select_for_update().get()
            Entry.objects.create(counter=counter, body=request.data)
            counter.entries += 1
            counter.save(update_fields=["entries"])
        return Response({"entries": counter.entries})


urlpatterns = [path("entries", Entries.as_view())]
