"""Sets up metrics, and feeds them while they are on."""

from collections.abc import Iterator, Sequence
from functools import partial

from starlette.routing import Route

from warmgate.api.metrics import cache_lines, cluster_lines, metrics_route, routing_lines
from warmgate.app.lasting import Lasting
from warmgate.app.workers.link import SupervisorLink
from warmgate.core.config.schema import Config
from warmgate.telemetry.metrics.calls import CallMetrics
from warmgate.telemetry.metrics.exposition import counter, gauge
from warmgate.telemetry.metrics.process import ProcessMetrics


class Metrics:
    def __init__(self, lasting: Lasting, supervisor: SupervisorLink | None) -> None:
        self._lasting = lasting
        self._calls = CallMetrics()
        self._process = ProcessMetrics()
        self._of_host = self._own if supervisor is None else partial(supervisor.gather, "metrics")
        if supervisor is not None:
            supervisor.offer("metrics", lambda _: self._own())

    async def open(self, config: Config) -> None:
        """Nothing here can fail, so `configure` does it all."""

    def configure(self, config: Config) -> Sequence[Route]:
        if not config.metrics.enabled:
            self._stop()
            return []
        self._lasting.recorder.subscribe(self._calls)
        self._process.start()
        return [metrics_route(self._of_host)]

    async def close(self) -> None:
        self._stop()

    def _stop(self) -> None:
        self._lasting.recorder.unsubscribe(self._calls)
        self._process.stop()

    async def _own(self) -> str:
        return "".join(self._lines())

    def _lines(self) -> Iterator[str]:
        lasting = self._lasting
        lasting.recorder.flush()
        yield from self._calls.lines()
        yield from gauge("flights", "Calls that are upstream, or queued.").value(
            len(lasting.relays.under_way)
        )
        yield from routing_lines(lasting.fleet, lasting.sweeper.clock.monotonic())
        yield from cache_lines(lasting.tiers)
        if (embedder := lasting.similar.calls.embedder) is not None:
            yield from counter("embedder_lapses", "Vectors that came late, or not at all.", "reason").lines(
                [(("late",), embedder.late), (("failed",), embedder.failed)]
            )
        if lasting.cluster is not None:
            yield from cluster_lines(lasting.cluster)
        yield from self._process.lines()
