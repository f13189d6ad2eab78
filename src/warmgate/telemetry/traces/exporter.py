"""Queues sampled calls on the event loop, and sends their spans from a thread."""

import logging
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from warmgate.core.config.tracing import TracingConfig
from warmgate.core.records import Record

logger = logging.getLogger("warmgate")

State = Literal["sending", "overloaded", "failing"]

_BATCH = 256
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 15.0
# The thread shares the interpreter with the event loop, and takes at most a fifth of its time.
_REST_FOR_WORK = 4
_CALM_SECONDS = 60.0


class Exporter:
    """Only the loop adds to the queue and only the thread takes from it, so no lock is needed."""

    wants_each, wants_prompts = True, False

    def __init__(self, config: TracingConfig) -> None:
        self.config = config
        self._queue: deque[Record] = deque()
        self._state: State = "sending"
        self._problem = ""
        self._sent = self._refused = self._overflowed = self._overflowed_before = 0
        self._calm_at = 0.0
        self._has_work, self._is_stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="warmgate-traces", daemon=True)
        self._thread.start()

    def observe(self, records: Sequence[Record]) -> None:
        sampled = [each for each in records if each.trace is not None and each.trace.is_sampled]
        room = max(self.config.max_queued - len(self._queue), 0)
        self._overflowed += max(len(sampled) - room, 0)
        if sampled:
            self._queue.extend(
                each if each.request is None else replace(each, request=None) for each in sampled[:room]
            )
            self._has_work.set()

    def report(self) -> dict[str, object]:
        return {
            "state": self._state,
            "problem": self._problem,
            "queued": len(self._queue),
            "sent": self._sent,
            "dropped": self._refused + self._overflowed,
        }

    def stop(self, patience: float) -> None:
        """Blocks while what is queued is sent."""
        self._is_stopping.set()
        self._has_work.set()
        self._thread.join(patience)

    def _run(self) -> None:
        # Imported here, so that a reload which turns tracing on does not hold up the loop.
        from warmgate.telemetry.traces.collector import Collector
        from warmgate.telemetry.traces.otlp import encode

        collector, pause = Collector(self.config), _FIRST_PAUSE_SECONDS
        while self._wait_for_work():
            if collector.config != self.config:
                collector, pause = Collector(self.config), _FIRST_PAUSE_SECONDS
            began, is_last_try = time.thread_time(), self._is_stopping.is_set()
            batch = [self._queue[at] for at in range(min(len(self._queue), _BATCH))]
            failure = collector.post(encode(batch, collector.config.service_name))
            if failure is None:
                self._sent += len(batch)
                self._note_success()
            else:
                self._note_failure(failure.cause)
                if failure.may_pass:
                    if is_last_try:
                        return
                    self._is_stopping.wait(pause)
                    pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
                    continue
                self._refused += len(batch)
            for _ in batch:
                self._queue.popleft()
            pause = _FIRST_PAUSE_SECONDS
            self._is_stopping.wait(_REST_FOR_WORK * (time.thread_time() - began))

    def _wait_for_work(self) -> bool:
        while not self._queue and not self._is_stopping.is_set():
            self._has_work.wait()
            self._has_work.clear()
        return bool(self._queue)

    def _note_failure(self, cause: str) -> None:
        if self._state != "failing":
            logger.warning("The collector of traces fails: %s. Calls are not affected.", cause)
        self._state, self._problem = "failing", cause

    def _note_success(self) -> None:
        has_overflowed, self._overflowed_before = self._overflowed > self._overflowed_before, self._overflowed
        if has_overflowed and self._state != "failing":
            if self._state == "sending":
                logger.warning("Traces come faster than they are sent. Lower `tracing.sample`.")
            self._state, self._calm_at = "overloaded", time.monotonic() + _CALM_SECONDS
        elif self._state == "failing" or (self._state == "overloaded" and time.monotonic() > self._calm_at):
            dropped = self._refused + self._overflowed
            logger.info("Traces are sent again. Those of %d calls have been dropped in all.", dropped)
            self._state, self._problem = "sending", ""
