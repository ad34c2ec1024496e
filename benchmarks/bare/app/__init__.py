"""The bare app itself. It imports only Django, Django REST framework and gunicorn."""
