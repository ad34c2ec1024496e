import subprocess
import sys

FAILING_REQUEST = """
from console.wsgi import application
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.test import Client
from django.urls import include, path

urlpatterns = [path("", login_not_required(lambda request: 1 / 0)), path("", include("console.urls"))]
settings.ROOT_URLCONF = "__main__"
response = Client(raise_request_exception=False).get("/", headers={"host": "localhost"})
print(response.status_code, response.text)
"""


def test_a_failing_page_logs_its_traceback_once_and_does_not_show_it(console):
    done = subprocess.run([sys.executable, "-c", FAILING_REQUEST], env=console.env, capture_output=True, text=True)
    assert done.stdout.startswith("500")
    assert "ZeroDivisionError" not in done.stdout
    assert done.stderr.count("ZeroDivisionError") == 1
