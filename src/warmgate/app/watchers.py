"""The parts that watch a gateway's calls, and report on them."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Protocol

from starlette.routing import Route

from warmgate.app.audit import Audit
from warmgate.app.dashboard import Dashboard
from warmgate.app.diagnosis import Diagnosis
from warmgate.app.lasting import Lasting
from warmgate.app.metrics import Metrics
from warmgate.app.tracing import Tracing
from warmgate.app.workers.link import SupervisorLink
from warmgate.core.config.schema import Config


class Watcher(Protocol):
    async def open(self, config: Config) -> None:
        """Raises SetupError."""

    def configure(self, config: Config) -> Sequence[Route]:
        """At the start and at each reload. It neither waits nor fails."""

    async def close(self) -> None: ...


@asynccontextmanager
async def open_watchers(
    config: Config, lasting: Lasting, supervisor: SupervisorLink | None
) -> AsyncIterator[Sequence[Watcher]]:
    watchers: list[Watcher] = [
        Metrics(lasting, supervisor),
        Tracing(lasting),
        Audit(lasting),
        Dashboard(lasting, supervisor),
        Diagnosis(lasting, supervisor),
    ]
    async with AsyncExitStack() as cleanup:
        for watcher in watchers:
            await watcher.open(config)
            cleanup.push_async_callback(watcher.close)
        cleanup.callback(lasting.recorder.flush)
        yield watchers
