"""Two libraries' apps, without the middleware that each asks for, which every API request would pass through.

The sign-in views, which alone need them, call the libraries themselves.
"""

from importlib import import_module

from django.apps import AppConfig


class Axes(AppConfig):
    name = "axes"
    default_auto_field = "django.db.models.AutoField"

    def ready(self) -> None:
        import_module("axes.signals")


class AllauthAccount(AppConfig):
    name = "allauth.account"
    default_auto_field = "django.db.models.AutoField"
