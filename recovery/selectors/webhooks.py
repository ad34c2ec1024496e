"""Webhooks, and how their messages have fared."""

from django.db.models import Count, Max, Q, QuerySet

from recovery.models import Webhook


def webhooks() -> QuerySet[Webhook]:
    return Webhook.objects.annotate(
        delivered=Count("deliveries", filter=Q(deliveries__delivered=True)),
        waiting=Count("deliveries", filter=Q(deliveries__due_at__isnull=False)),
        given_up=Count("deliveries", filter=Q(deliveries__delivered=False, deliveries__due_at=None)),
        last_at=Max("deliveries__created_at"),
    ).order_by("id")
