"""The production layout from local programs: PostgreSQL, Redis, two web processes, two workers and beat.

    with Stack(folder) as stack:
        stack.console.ok("policy", "apply", path)
        stack.kill("postgres")
        stack.start("postgres")

Each process has a home of its own, as on separate machines, so that they share only what the environment says.
"""

import secrets
from contextlib import ExitStack
from pathlib import Path

import psycopg

from tests.support import servers
from tests.support.balancer import balancer
from tests.support.console import COMMAND, Console
from tests.support.processes import Process, free_port

SERVERS = ("postgres", "redis")
WEB = ("web-1", "web-2")
WORKERS = ("worker-1", "worker-2")
OWN = (*WEB, *WORKERS, "beat")
NAMES = (*SERVERS, *OWN)


class Stack:
    def __init__(self, folder, *, port=0, durable=False, disk=None, names=NAMES, **env):
        """`names` are those that start at once, and `env` is added to every process's environment."""
        self.folder, self.processes = Path(folder), {}
        self._port, self._durable, self._names, self._env = port, durable, names, env
        self._disk = disk  # A folder for PostgreSQL's files.
        self._ports = {name: free_port() for name in ("redis", *WEB)}
        self.urls = {name: f"http://127.0.0.1:{self._ports[name]}" for name in WEB}
        self.metrics_token = secrets.token_urlsafe(24)

    def __enter__(self):
        with ExitStack() as cleanup:
            self.folder.mkdir(parents=True, exist_ok=True)
            self.postgres, self._start_postgres = cleanup.enter_context(
                servers.postgres_cluster(durable=self._durable, disk=self._disk)
            )
            self.url = cleanup.enter_context(balancer([self._ports[name] for name in WEB], self._port))
            cleanup.callback(self._end)
            self.start("postgres")
            self.env = self._environment()
            self.console = Console(self.folder / "admin", **self.env)
            self.start(*self._names)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception):
        self._cleanup.close()

    def _environment(self):
        return {
            "DATABASE_URL": self._create_database(),
            "REDIS_URL": f"redis://127.0.0.1:{self._ports['redis']}/0",
            "RECOVERY_SECRET_KEY": secrets.token_urlsafe(50),
            "RECOVERY_AUDIT_KEY_FILE": str(self.folder / "audit-key"),
            "RECOVERY_AUDIT_HEADS": str(self.folder / "audit-heads"),
            "RECOVERY_METRICS_TOKEN": self.metrics_token,
            "RECOVERY_LOG_FORMAT": "json",
        } | {name: str(value) for name, value in self._env.items()}

    def _create_database(self):
        """As an admin would: its owner is no superuser."""
        password = secrets.token_hex(12)
        self._as_admin(f"CREATE USER recovery PASSWORD '{password}'")
        self._as_admin("CREATE DATABASE recovery OWNER recovery")
        return f"postgresql://recovery:{password}@{self.postgres.url.rpartition('@')[2]}/recovery"

    def end_sessions(self):
        """All of the console's, as a proxy or an admin might."""
        self._as_admin("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = 'recovery'")

    def _as_admin(self, statement):
        with psycopg.connect(f"{self.postgres.url}/postgres", autocommit=True) as server:
            server.execute(statement)

    def running(self, name):
        return name in self.processes and self.processes[name].popen.poll() is None

    def start(self, *names):
        """Those that are not running. Returns when they are ready; the console's own need PostgreSQL for that."""
        wanted = [name for name in sorted(names, key=NAMES.index) if not self.running(name)]
        for name in wanted:
            self.processes[name] = self._launch(name)
        for name in (each for each in wanted if each in OWN):
            self.processes[name].wait_for_output("Ctrl-C stops it")

    def kill(self, *names):
        """SIGKILL, with their children."""
        for name in filter(self.running, names):
            self.processes[name].kill()

    def stop(self, *names):
        """As a service manager would."""
        running = [self.processes[name] for name in names if self.running(name)]
        for process in running:
            process.popen.send_signal(process.stop_signal)
        for process in running:
            process.wait()

    def restart(self, *names):
        self.kill(*names)
        self.start(*names)

    def output(self, name):
        """Since it last started. Earlier logs lie beside it, numbered."""
        return self.processes[name].output

    def _launch(self, name):
        if name == "postgres":
            return self._start_postgres()
        if name == "redis":
            return servers.start_redis(self._ports[name], self.folder)
        words = ["serve", "--bind", f"127.0.0.1:{self._ports[name]}"] if name in WEB else [name.partition("-")[0]]
        log = self.folder / f"{name}.{len(list(self.folder.glob(f'{name}.*.log'))) + 1}.log"
        return Process([COMMAND, *words], log, env=Console(self.folder / name, **self.env).env)

    def _end(self):
        try:
            self.kill(*OWN)  # Nothing that they hold outlives the stack.
            self.stop(*SERVERS)
        finally:
            self.kill(*SERVERS)
