"""The Django project: settings, URLs, the Celery app, the server and the `recovery-console` command."""
