"""Sets up metrics, and feeds them while they are on."""

from collections.abc import Iterator, Sequence

from starlette.routing import Route

from warmgate.api.metrics import cache_lines, metrics_route, routing_lines
from warmgate.app.lasting import Lasting
from warmgate.core.config.schema import Config
from warmgate.telemetry.metrics.calls import CallMetrics
from warmgate.telemetry.metrics.exposition import counter, gauge
from warmgate.telemetry.metrics.process import ProcessMetrics


class Metrics:
    def __init__(self, lasting: Lasting) -> None:
        self._lasting = lasting
        self._calls = CallMetrics()
        self._process = ProcessMetrics()

    async def open(self, config: Config) -> None:
        """Nothing here can fail, so `configure` does it all."""

    def configure(self, config: Config) -> Sequence[Route]:
        if not config.metrics.enabled:
            self._stop()
            return []
        self._lasting.recorder.subscribe(self._calls)
        self._process.start()
        return [metrics_route(self._lines)]

    async def close(self) -> None:
        self._stop()

    def _stop(self) -> None:
        self._lasting.recorder.unsubscribe(self._calls)
        self._process.stop()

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
        yield from self._process.lines()
