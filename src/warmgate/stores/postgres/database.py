"""The way to PostgreSQL: a pool under deadlines, a watch on its health, and migrations."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import asyncpg

from warmgate.core.errors import SetupError
from warmgate.core.tasks import Tasks
from warmgate.stores.postgres.errors import PostgresError

if TYPE_CHECKING:
    Connection = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
else:
    Connection = asyncpg.Connection

logger = logging.getLogger("warmgate")

MAX_CONNECTIONS = 8  # and one for the watch
_DEADLINE_SECONDS = 10.0
_MIGRATION_SECONDS = 600.0
_WATCH_SECONDS, _PATIENCE_SECONDS = 1.0, 3.0
_MIGRATION_LOCK = int.from_bytes(b"warmgate")
_FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)
_AT_LOGIN = {"application_name": "warmgate"}  # PgBouncer refuses most others
# A node that freezes must not keep its locks.
_SESSION = """SET search_path = "{}", public, extensions; SET idle_in_transaction_session_timeout = '60s'"""
_VERSIONS = "CREATE TABLE IF NOT EXISTS versions (part text PRIMARY KEY, version integer NOT NULL)"
_NOTE_VERSION = "INSERT INTO versions VALUES ($1, $2) ON CONFLICT (part) DO UPDATE SET version = $2"


class Database:
    def __init__(self, url: str, schema: str) -> None:
        self.schema = schema  # small letters, digits and underscores
        self.is_up = False
        self.watchers: list[Callable[[bool], None]] = []
        self._url, self._cause = url, "it has not been tried"
        self._pool: asyncpg.Pool[asyncpg.Record] | None = None
        self._probe: asyncpg.Connection[asyncpg.Record] | None = None
        self._deadlines: set[asyncio.Timeout] = set()
        self._is_doubted = asyncio.Event()
        self._tasks = Tasks()

    async def open(self) -> None:
        """Raises SetupError."""
        try:
            await self._ping(_DEADLINE_SECONDS)
        except (*_FAILURES, ValueError) as error:
            # The complaint about a URL may quote its password.
            cause = "it is not a valid URL" if type(error) is ValueError else _describe(error)
            raise SetupError(f"Cannot use `cluster.postgres`: {cause}.") from None
        self._pool = await asyncpg.create_pool(
            self._url,
            min_size=0,
            max_size=MAX_CONNECTIONS,
            server_settings=_AT_LOGIN,
            connect=_connect,
            init=self._begin_session,
            reset=_leave_as_is,
        )
        self.is_up = True
        self._tasks.spawn(self._watch())

    async def close(self) -> None:
        await self._tasks.close()
        self.is_up, self._cause = False, "the gateway is stopping"
        if self._probe is not None:
            self._probe.terminate()
        if self._pool is not None:
            self._pool.terminate()
        await asyncio.sleep(0)  # the sockets close

    @asynccontextmanager
    async def connection(self, seconds: float = _DEADLINE_SECONDS) -> AsyncIterator[Connection]:
        """The whole block is under the deadline. Raises PostgresError."""
        async with self._borrowed(seconds) as connection:
            yield connection

    @asynccontextmanager
    async def transaction(self, seconds: float = _DEADLINE_SECONDS) -> AsyncIterator[Connection]:
        async with self._borrowed(seconds) as connection:
            await connection.execute("BEGIN")
            try:
                yield connection
            except Exception:
                with suppress(*_FAILURES):
                    await connection.execute("ROLLBACK")
                raise
            if await connection.execute("COMMIT") != "COMMIT":
                raise PostgresError("PostgreSQL rolled the work back")

    async def migrate(self, part: str, steps: Sequence[str]) -> None:
        """Each step makes the next format of the part's tables. Raises SetupError."""
        try:
            async with self.transaction(_MIGRATION_SECONDS) as connection:
                await connection.execute("SELECT pg_advisory_xact_lock($1)", _MIGRATION_LOCK)
                await _ensure_schema(connection, self.schema)
                await connection.execute(_VERSIONS)
                version = await connection.fetchval("SELECT version FROM versions WHERE part = $1", part) or 0
                if version > len(steps):
                    raise SetupError(
                        f"PostgreSQL has format {version} of `{part}`, and this Warmgate reads up to"
                        f" {len(steps)}; upgrade."
                    )
                for number, step in enumerate(steps[version:], version + 1):
                    await connection.execute(step)
                    await connection.execute(_NOTE_VERSION, part, number)
        except PostgresError as error:
            raise SetupError(f"Cannot set up `{part}` in the schema {self.schema}. {error}.") from None

    @asynccontextmanager
    async def _borrowed(self, seconds: float) -> AsyncIterator[Connection]:
        if self._pool is None or not self.is_up:
            raise PostgresError(f"PostgreSQL is down ({self._cause})")
        connection, deadline = None, asyncio.timeout(seconds)
        try:
            async with deadline:
                self._deadlines.add(deadline)
                connection = await self._pool.acquire()
                try:
                    yield connection
                except asyncio.CancelledError:
                    # Asking the server to cancel would wait for a server that may be frozen.
                    with suppress(asyncpg.InterfaceError):  # it has been lost already
                        connection.terminate()
                    raise
        except _FAILURES as error:
            self._is_doubted.set()
            cause = _describe(error) if self.is_up else self._cause
            raise PostgresError(f"PostgreSQL failed ({cause})") from error
        finally:
            self._deadlines.discard(deadline)
            if connection is not None:
                with suppress(*_FAILURES):
                    await self._pool.release(connection, timeout=_PATIENCE_SECONDS)

    async def _begin_session(self, connection: Any) -> None:
        try:
            await connection.execute(_SESSION.format(self.schema))
        except BaseException:
            connection.terminate()  # the pool would wait for a server that may be frozen
            raise

    async def _ping(self, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                if self._probe is None:
                    self._probe = await _connect(self._url, server_settings=_AT_LOGIN)
                await self._probe.execute("SELECT 1")
        except BaseException:
            if self._probe is not None:
                self._probe.terminate()
            self._probe = None
            raise

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_SECONDS / 10)
            with suppress(TimeoutError):
                async with asyncio.timeout(_WATCH_SECONDS * 0.9):
                    await self._is_doubted.wait()
            self._is_doubted.clear()
            try:
                await self._ping(_PATIENCE_SECONDS)
            except _FAILURES as error:
                self._cause = _describe(error)
                if self.is_up:
                    await self._go_down()
            else:
                if not self.is_up:
                    logger.info("PostgreSQL is back.")
                    self._become(True)

    async def _go_down(self) -> None:
        logger.warning("PostgreSQL is down (%s). Model calls go on with the keys known.", self._cause)
        self._become(False)
        for deadline in self._deadlines:
            with suppress(RuntimeError):  # it is expiring by itself
                deadline.reschedule(0)
        assert self._pool is not None
        await self._pool.expire_connections()

    def _become(self, is_up: bool) -> None:
        self.is_up = is_up
        for watcher in tuple(self.watchers):
            watcher(is_up)


async def _ensure_schema(connection: Connection, schema: str) -> None:
    # Even with IF NOT EXISTS, making a schema takes a right that its owner need not have.
    if not await connection.fetchval("SELECT 1 FROM pg_namespace WHERE nspname = $1", schema):
        await connection.execute(f'CREATE SCHEMA "{schema}"')
    # PostgreSQL passes over a schema that the role may not use, and would make the tables in `public`.
    if await connection.fetchval("SELECT current_schema()") != schema:
        raise PostgresError("The role may not use that schema; make it the owner")


async def _connect(*arguments: Any, **options: Any) -> "asyncpg.Connection[asyncpg.Record]":
    try:
        connection: asyncpg.Connection[asyncpg.Record] = await asyncpg.connect(*arguments, **options)
    except RuntimeError as error:  # how uvloop refuses a write, if the server has hung up at once
        raise ConnectionError("it closed the connection") from error
    return connection


async def _leave_as_is(connection: Any) -> None:
    """The pool's own reset costs a round trip, and nothing here changes a session."""


def _describe(error: Exception) -> str:
    """Without the server's detail, which quotes values."""
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    text = getattr(error, "message", None) or getattr(error, "strerror", None) or str(error)
    return (text.partition("\n")[0][:200] or type(error).__name__).rstrip(".")
