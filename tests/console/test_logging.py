import json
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


FAILING_TASK = """
from celery import shared_task

@shared_task(name="failing")
def failing(value):
    return {}[value]

failing.apply(["-".join(["card", "4242"])])
"""


def test_json_logs_tie_a_failure_to_its_request_and_quote_no_value(console):
    script = FAILING_REQUEST.replace("1 / 0", 'int(request.GET["q"])').replace('"/"', '"/?q=card-4242"') + FAILING_TASK
    env = console.env | {"RECOVERY_LOG_FORMAT": "json"}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    failure, request, task = map(json.loads, done.stderr.splitlines())
    assert (failure["error"]["type"], request["status"]) == ("builtins.ValueError", 500)
    assert failure["request_id"] == request["request_id"]
    assert (task["message"], task["error"]["type"]) == ("task failing failed", "builtins.KeyError")
    assert "card-4242" not in done.stderr
