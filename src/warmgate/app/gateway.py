"""A running gateway, which can take a new configuration without dropping a call."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import NamedTuple

from starlette.routing import Route

from warmgate.api.dispatcher import Dispatcher
from warmgate.api.service import reload_route
from warmgate.app.edition import Edition, publish
from warmgate.app.file_watch import FileWatch
from warmgate.app.lasting import Lasting, open_lasting
from warmgate.app.settings import Origin
from warmgate.app.upstreams import TlsContexts, Upstreams, tls_contexts
from warmgate.app.watchers import Watcher, open_watchers
from warmgate.app.workers.link import SupervisorLink
from warmgate.core.body_budget import BodyBudget
from warmgate.core.clock import Clock
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError
from warmgate.engines.local import LocalModel
from warmgate.pipeline.embedder import Embedder

logger = logging.getLogger("warmgate")

# A call that was waiting for the disk during a reload goes on to the old upstreams.
_GRACE_SECONDS = 5.0
_EXAMPLES_PATIENCE_SECONDS = 5.0


class _Reading(NamedTuple):
    config: Config
    needs_restart: list[str]
    admin_key: str
    tls: TlsContexts


class _Retiring:
    """An edition whose upstreams are closed once the calls that it began have ended."""

    def __init__(self, old: Edition, successor: Upstreams, now: float) -> None:
        self.catalog, self.upstreams, self.successor = old.catalog, old.upstreams, successor
        self.not_before = now + _GRACE_SECONDS
        self.calls: set[object] | None = None

    async def close(self) -> None:
        await self.catalog.close()
        await self.upstreams.close(keeping=self.successor)


class Gateway:
    def __init__(
        self,
        config: Config,
        origin: Origin,
        lasting: Lasting,
        watchers: Sequence[Watcher],
        supervisor: SupervisorLink | None,
    ) -> None:
        self.sweeper, self.forwarder, self.folder = lasting.sweeper, lasting.forwarder, lasting.folder
        self.on_reload: Callable[[Config], None] = lambda config: None
        self._origin, self._lasting, self._watchers = origin, lasting, watchers
        self._new_model = LocalModel if supervisor is None else supervisor.local_model
        self._reload_all = self.reload if supervisor is None else supervisor.reload
        self._one_at_a_time = asyncio.Lock()
        self._retiring: list[_Retiring] = []
        self._watch = None if origin.file is None else FileWatch(origin.file, self.try_reload, lasting.tasks)
        admin_key = config.admin_key or self.folder.ensure_admin_key()
        upstreams = Upstreams(config, origin.environ, self.sweeper, tls_contexts(config), self._new_model)
        self.edition = publish(config, admin_key, upstreams, lasting, self._own_routes(config), None)
        bodies = BodyBudget(config.limits.body, config.limits.body_memory)
        self.handler = Dispatcher(self.edition.wiring, lasting.relays.header_rules, lasting.responder, bodies)

    @property
    def embedder(self) -> Embedder | None:
        return self._lasting.similar.calls.embedder

    async def start(self) -> None:
        """Loads the local models, which may take long."""
        async with self._one_at_a_time:
            await self.edition.upstreams.start()
            await self._lasting.similar.prepare(self.edition.config)
            await self._embed_examples()
            await self._lasting.documents.start()
        self.sweeper.watched.update((self, self._lasting.documents.library))

    async def reload(self) -> list[str]:
        """Returns the changed keys that need a restart. Raises SetupError, and then nothing has changed."""
        async with self._one_at_a_time:
            try:
                return await self._swap(await asyncio.to_thread(self._read))
            except SetupError as error:
                logger.error("The new configuration is rejected, and the old one stays. %s", error)
                raise

    async def try_reload(self) -> None:
        with suppress(SetupError):  # it has been logged
            await self.reload()

    def check_deadlines(self, now: float) -> None:
        if self._watch is not None and self.edition.config.watch:
            self._watch.check_deadlines(now)
        under_way = self._lasting.relays.under_way
        for old in [each for each in self._retiring if now >= each.not_before]:
            old.calls = set(under_way) if old.calls is None else old.calls & under_way
            if not old.calls:
                self._retiring.remove(old)
                self._lasting.tasks.spawn(old.close())

    async def stop_calls(self) -> None:
        await self._lasting.documents.library.stop()
        self.forwarder.stop()

    async def close(self) -> None:
        self._lasting.fleet.close()
        for old in self._retiring:
            await old.close()
        await self.edition.catalog.close()
        await self.edition.upstreams.close()

    async def _embed_examples(self) -> None:
        if self.edition.examples is not None:
            await asyncio.wait([self.edition.examples.load()], timeout=_EXAMPLES_PATIENCE_SECONDS)

    def _own_routes(self, config: Config) -> list[Route]:
        watching = (route for watcher in self._watchers for route in watcher.configure(config))
        return [reload_route(self._reload_all), *watching]

    def _read(self) -> _Reading:
        config, needs_restart = self._origin.read_again(self.edition.config)
        admin_key = config.admin_key or self.folder.ensure_admin_key()
        return _Reading(config, needs_restart, admin_key, tls_contexts(config))

    async def _swap(self, reading: _Reading) -> list[str]:
        old, config = self.edition, reading.config
        upstreams = Upstreams(
            config, self._origin.environ, self.sweeper, reading.tls, self._new_model, old.upstreams
        )
        try:
            await upstreams.start(running=old.upstreams)
            await self._lasting.similar.prepare(config)
        except BaseException:
            await upstreams.close(keeping=old.upstreams)
            raise
        self.edition = publish(
            config, reading.admin_key, upstreams, self._lasting, self._own_routes(config), old
        )
        self.handler.rewire(self.edition.wiring)
        self.on_reload(config)
        self._retiring.append(_Retiring(old, upstreams, self.sweeper.clock.monotonic()))
        await self._embed_examples()
        logger.info("The configuration is reloaded.")
        if reading.needs_restart:
            logger.warning("These changes need a restart: %s.", ", ".join(reading.needs_restart))
        return reading.needs_restart


@asynccontextmanager
async def open_gateway(
    config: Config, origin: Origin, clock: Clock, supervisor: SupervisorLink | None = None
) -> AsyncIterator[Gateway]:
    """`config` has been read from `origin`. The caller starts the gateway."""
    async with (
        open_lasting(config, clock, origin.worker) as lasting,
        open_watchers(config, lasting, supervisor) as watchers,
        AsyncExitStack() as cleanup,
    ):
        gateway = Gateway(config, origin, lasting, watchers, supervisor)
        cleanup.push_async_callback(gateway.close)
        cleanup.push_async_callback(lasting.tasks.close)
        cleanup.push_async_callback(gateway.stop_calls)
        lasting.sweeper.start()
        cleanup.callback(lasting.sweeper.stop)
        yield gateway
