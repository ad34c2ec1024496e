"""Serves the bare app on an inherited socket, with the console's own gunicorn and database settings."""

import os
import secrets
import socket
import sys
from pathlib import Path

import django
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.db import connection

from console import environment
from console.server import Server


class BareServer(Server):
    def load_config(self) -> None:
        for celery_hook in ("post_worker_init", "worker_exit"):
            self.options.pop(celery_hook, None)
        super().load_config()

    def load(self) -> WSGIHandler:
        return WSGIHandler()


def main() -> None:
    settings.configure(
        ALLOWED_HOSTS=["127.0.0.1"],
        DATABASES={"default": environment.database(Path())},
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        INSTALLED_APPS=["benchmarks.bare"],
        REDIS_URL=None,
        REST_FRAMEWORK={"DEFAULT_AUTHENTICATION_CLASSES": [], "UNAUTHENTICATED_USER": None},
        ROOT_URLCONF="benchmarks.bare.api",
        SECRET_KEY=secrets.token_hex(),
    )
    django.setup()
    from benchmarks.bare.models import create_tables  # Models can be imported only once Django has started.

    create_tables(os.environ["BARE_TOKEN"])
    connection.close()  # It must not cross gunicorn's fork.
    BareServer(socket.socket(fileno=int(sys.argv[1])), "The bare app is serving. Ctrl-C stops it.").run()


if __name__ == "__main__":
    main()
