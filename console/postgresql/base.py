"""psycopg's pool hides why it cannot connect, makes callers wait while it backs off, and checks by a round trip.

So a pool lives only as long as its server answers. The first dead connection ends it, and a plain connection, whose
error is the real one, decides when the next begins.
"""

import select
import threading
import time
from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool, PoolClosed

RETRY_SECONDS = 0.25  # A failure to connect answers for this long, so that waiting threads need not each time out.


class DatabaseWrapper(base.DatabaseWrapper):
    _connection_pools: dict[str, ConnectionPool[Any]]
    _changing = threading.RLock()
    _failure = (0.0, "")  # Until when it stands, and its text.

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        if not self.pool:
            return super().get_new_connection(conn_params)
        self.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        try:
            return self._borrow(conn_params)
        except PoolClosed:
            return self._borrow(conn_params)

    def _borrow(self, conn_params: dict[str, Any]) -> psycopg.Connection[Any]:
        pool = self._open_pool(conn_params)
        connection: psycopg.Connection[Any] = pool.getconn()
        if _hung_up(connection):
            self._end(pool)
            pool.putconn(connection)
            raise PoolClosed("the server closed the connection")
        return connection

    def _open_pool(self, conn_params: dict[str, Any]) -> ConnectionPool[Any]:
        with self._changing:
            pool: ConnectionPool[Any] = self.pool
            if pool.closed:
                _try_connecting(conn_params)
                pool.open()
            return pool

    def _close(self) -> None:
        if self.connection is not None and self.connection.broken and (pool := getattr(self.connection, "_pool", None)):
            self._end(pool)
        super()._close()  # type: ignore[misc]

    def close_pool(self) -> None:
        if pool := self._connection_pools.get(self.alias):
            self._end(pool)

    def _end(self, pool: ConnectionPool[Any]) -> None:
        """Connections that are in use finish their work, and are closed as they come back."""
        with self._changing:
            if self._connection_pools.get(self.alias) is pool:
                del self._connection_pools[self.alias]
        pool.close(timeout=RETRY_SECONDS)


def _try_connecting(conn_params: dict[str, Any]) -> None:
    until, cause = DatabaseWrapper._failure
    if time.monotonic() < until:
        raise psycopg.OperationalError(cause)
    try:
        psycopg.connect(**conn_params).close()
    except psycopg.OperationalError as error:
        DatabaseWrapper._failure = (time.monotonic() + RETRY_SECONDS, str(error))
        raise


def _hung_up(connection: psycopg.Connection[Any]) -> bool:
    """A server says nothing on an idle connection but goodbye, so this needs no round trip."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    return bool(poll.poll(0))
