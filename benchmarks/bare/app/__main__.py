"""Given an address, it serves there. Given none, it makes its tables."""

import json
import os
import secrets
import sys

import django
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from gunicorn.app.base import BaseApplication

GIVEN = json.loads(os.environ["BARE"])


class Server(BaseApplication):  # type: ignore[misc]  # gunicorn has no type hints.
    def load_config(self) -> None:
        for name, value in GIVEN["gunicorn"].items():
            self.cfg.set(name, value)
        self.cfg.set("bind", sys.argv[1])
        self.cfg.set("when_ready", lambda _arbiter: print("The bare app is serving. Ctrl-C stops it.", flush=True))

    def load(self) -> WSGIHandler:
        return WSGIHandler()


def main() -> None:
    settings.configure(
        ALLOWED_HOSTS=["127.0.0.1"],
        DATABASES={"default": GIVEN["database"]},
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        INSTALLED_APPS=[__package__],
        REST_FRAMEWORK={"DEFAULT_AUTHENTICATION_CLASSES": [], "UNAUTHENTICATED_USER": None},
        ROOT_URLCONF=f"{__package__}.views",
        SECRET_KEY=secrets.token_hex(),
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}],
        USE_I18N=False,
    )
    django.setup()
    if sys.argv[1:]:
        Server().run()
    else:
        from .models import create_tables  # Models can be imported only once Django has started.

        create_tables(GIVEN["token"])


if __name__ == "__main__":
    main()
