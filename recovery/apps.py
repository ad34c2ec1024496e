from importlib import import_module

from django.apps import AppConfig
from django.conf import settings


class RecoveryConfig(AppConfig):
    name = "recovery"
    verbose_name = "Recovery Console"

    def ready(self) -> None:
        # Without the project's app, Celery would publish to its built-in default broker.
        import_module(settings.RECOVERY_CELERY_MODULE)
