"""The gateway's process: how late its event loop runs, and the CPU that it has used."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import Iterator

from warmgate.telemetry.metrics.exposition import Family, histogram, new_histogram

_PROBE_SECONDS = 0.1
_LAG = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0)


class ProcessMetrics:
    def __init__(self) -> None:
        self._started = time.time()
        self._lags = new_histogram(_LAG)
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        if self._timer is None:
            self._set_timer()

    def stop(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def lines(self) -> Iterator[str]:
        lag = histogram("event_loop_lag_seconds", "How late a timer ran, sampled ten times a second.")
        yield from lag.buckets(_LAG, [((), self._lags)])
        yield from Family("process_cpu_seconds_total", "counter", "CPU time used.").value(time.process_time())
        yield from Family("process_start_time_seconds", "gauge", "When the gateway started.").value(
            self._started
        )

    def _set_timer(self) -> None:
        due = time.monotonic() + _PROBE_SECONDS
        self._timer = asyncio.get_running_loop().call_later(_PROBE_SECONDS, self._note_lag, due)

    def _note_lag(self, due: float) -> None:
        lag = max(time.monotonic() - due, 0.0)
        self._lags[bisect_left(_LAG, lag)] += 1
        self._lags[-1] += lag
        self._set_timer()
