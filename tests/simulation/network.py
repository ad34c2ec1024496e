"""The wires: from the client to the API's views, and from `wake` to the Celery tasks. Both lose, delay and double."""

import io
import json
from functools import cache, partial
from urllib.parse import urlencode

import httpx
from django.core.handlers.wsgi import WSGIRequest
from django.urls import resolve

from recovery import tasks
from recovery_client.transport import REQUEST_SECONDS
from tests.simulation.scheduler import Process

_route = cache(resolve)


class Network:
    """Stands where the client's `httpx.Client` does."""

    def __init__(self, world, token, on_lost_permit):
        self.world, self._token, self._on_lost_permit = world, token, on_lost_permit
        self.permits = {}  # By process: the last answer that it heard, and when the console gave it.

    def request(self, method, path, *, content, params, headers):
        world, process = self.world, self.world.scheduler.process
        what = f"{process.name} {path}"
        serve = partial(self._serve, process.name, method, path, content or b"", params or {}, headers)
        world.pause(0.001, 0.02)
        if world.strikes("request lost", 0.03, what):
            raise httpx.ConnectError("no route")
        if world.strikes("request late", 0.02, what):
            world.later(world.random.uniform(1, REQUEST_SECONDS), serve)
            raise httpx.ReadError("reset by a proxy")
        if world.strikes("request doubled", 0.03, what):
            world.later(world.random.choice([0, 0.5, 10]), serve)
        reply, answered_at = serve(), world.scheduler.now
        asks_leave = path == "/permits" or path.endswith("/claim")
        if asks_leave and world.strikes("worker dies", 0.04, f"{what}, before the reply"):
            world.scheduler.kill(process)
        if world.strikes("reply lost", 0.12 if asks_leave else 0.03, what):
            if path == "/permits" and reply.json().get("answer") == "go":
                self._on_lost_permit()
            world.pause(0, 3)
            raise httpx.ReadError("reset")
        if world.strikes("reply late", 0.06 if asks_leave else 0.02, what):
            world.pause(2, 12)
        if path == "/permits":
            self.permits[process] = reply.json(), answered_at
        return reply

    def _serve(self, sender, method, path, content, params, headers):
        """Without the middleware, which is for browsers."""
        request = WSGIRequest(
            {
                "REQUEST_METHOD": method,
                "PATH_INFO": f"/api/v1{path}",
                "QUERY_STRING": urlencode(params, doseq=True),
                "CONTENT_TYPE": "application/json",
                "CONTENT_LENGTH": len(content),
                "HTTP_AUTHORIZATION": f"Bearer {self._token}",
                "HTTP_RECOVERY_PROCESS": headers.get("Recovery-Process", ""),
                "wsgi.input": io.BytesIO(content),
            }
        )
        route = _route(request.path_info)
        try:
            response = route.func(request, **route.kwargs)
        except Exception as error:
            self.world.note("error", f"{path}: {error!r}")
            raise
        body = response.render().content if hasattr(response, "render") else response.content
        self._note(sender, path, response.status_code, json.loads(body))
        return httpx.Response(response.status_code, content=body)

    def _note(self, sender, path, status, answer):
        if status == 400:
            self.world.note("error", f"{path}: {answer['detail']}")
        elif path == "/permits" and status == 200:
            code = f" ({answer['code']})" if answer["answer"] == "refused" else ""
            self.world.note(f"permit {answer['answer']}{code}", f"{sender} {answer['action']}")
        else:
            self.world.note("request", f"{sender} {path} {status} {answer.get('code', '')}")


class Broker:
    """Stands where Redis does. Each message gets a Celery worker of its own, which may die."""

    def __init__(self, world):
        self.world = world

    def send(self, task, args):
        world = self.world
        if world.strikes("message lost", 0.1, task):
            return
        for _ in range(1 + world.strikes("message doubled", 0.1, task)):
            delay = world.random.uniform(2, 15) if world.strikes("message late", 0.1, task) else 0
            world.scheduler.spawn(Process("celery"), partial(getattr(tasks, task).run, *args), after=delay)

    def start_lane(self, name, work):
        self.world.scheduler.spawn(self.world.scheduler.process, partial(work, name))
