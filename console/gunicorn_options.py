"""How gunicorn serves. It imports nothing, so that the benchmarks' bare app can be served in just the same way."""

THREADS = 8
REQUEST_GRACE_SECONDS = 5

OPTIONS: dict[str, object] = {
    "workers": 1,  # The memory broker's queue belongs to one process.
    "worker_class": "gthread",
    "threads": THREADS,
    # Pages poll every two seconds, which is gunicorn's default: a request would race the closing socket.
    "keepalive": 75,
    "preload_app": True,
    "graceful_timeout": REQUEST_GRACE_SECONDS,
    "control_socket_disable": True,
    "loglevel": "warning",
}
