"""Takes records on the event loop, and writes them on a thread.

What the disk or the database refuses stays queued. What the queue has no room for is counted, and the count
takes its place.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from warmgate.core.config.audit import AuditConfig
from warmgate.core.records import Record
from warmgate.core.units import MB
from warmgate.telemetry.audit.chain import NewerFormatError
from warmgate.telemetry.audit.entries import call_entry, event_entry
from warmgate.telemetry.audit.log import Log, Place

logger = logging.getLogger("warmgate")

MAX_QUEUED_BYTES = 64 * MB
# A flood of calls must not crowd out what an admin did meanwhile.
_RESERVED_SHARE = 1 / 16
_RECORD_BYTES = 600
_RETRY_SECONDS = 1.0
# Anyone can send a wrong admin key, and must not be able to fill the room that is kept for admins.
MAX_DENIALS_A_MINUTE = 60
_RECORDS_PER_COMMIT = 8192


class _Queued(NamedTuple):
    content: Record | bytes
    size: int
    max_prompt: int = 0
    stands_for: int = 1  # records


class AuditWriter:
    wants_each = True

    def __init__(
        self, place: Place, config: AuditConfig, wall: Callable[[], float], room: int = MAX_QUEUED_BYTES
    ) -> None:
        self.place = place
        self.configure(config)
        self._wall, self._room = wall, room
        self._changed = threading.Condition()
        self._queue: deque[_Queued] = deque()
        self._queued_bytes = 0
        self._lost, self._unreported, self._losing_since = 0, 0, 0.0
        self._minute = self._denials = self._skipped_denials = 0
        self._is_closing = False
        self._thread = threading.Thread(target=self._run, name="warmgate-audit", daemon=True)
        # Once it runs, only the thread changes these.
        self._log: Log | None = None
        self._committed: str | None = None
        self._error: str | None = None

    def configure(self, config: AuditConfig) -> None:
        self.config, self.wants_prompts = config, config.prompts

    def open(self) -> Log:
        """Blocks. Raises OSError or NewerFormatError. Left out, or failed, it is tried with each write."""
        self._log = self._log or self.place.open(self._wall)
        return self._log

    def start(self) -> None:
        self._thread.start()

    def observe(self, records: Sequence[Record]) -> None:
        max_prompt = self.config.max_prompt if self.config.prompts else 0
        room = self._room * (1 - _RESERVED_SHARE)
        with self._changed:
            for record in records:
                size = _RECORD_BYTES + len(record.request or b"")
                self._offer(_Queued(record, size, max_prompt), room)
            self._changed.notify()

    def note(self, kind: str, **details: object) -> None:
        entry = event_entry(kind, self._wall(), **details)
        with self._changed:
            self._offer(_Queued(entry, _RECORD_BYTES + len(entry)), self._room)
            self._changed.notify()

    def note_denial(self, **details: object) -> None:
        if (minute := int(self._wall() // 60)) != self._minute:
            self._note_skipped_denials()
            self._minute, self._denials = minute, 0
        if self._denials < MAX_DENIALS_A_MINUTE:
            self._denials += 1
            self.note("denied", **details)
        else:
            self._skipped_denials += 1

    def describe(self) -> dict[str, object]:
        return {"last": self._committed, "queued": len(self._queue), "lost": self._lost, "error": self._error}

    def close(self) -> None:
        """Blocks until what is queued has been written, or refused once more."""
        self._note_skipped_denials()
        with self._changed:
            self._is_closing = True
            self._changed.notify()
        self._thread.join()

    def _note_skipped_denials(self) -> None:
        skipped, self._skipped_denials = self._skipped_denials, 0
        if skipped:
            self.note("denied", skipped=skipped)

    def _offer(self, queued: _Queued, room: float) -> None:
        if self._queued_bytes + queued.size > room:
            if not self._unreported:
                self._losing_since = self._wall()
            self._unreported += queued.stands_for
            self._lost += queued.stands_for
            return
        if self._unreported:
            self._queue_loss()
        self._queue.append(queued)
        self._queued_bytes += queued.size

    def _queue_loss(self) -> None:
        count, self._unreported = self._unreported, 0
        entry = event_entry("loss", self._losing_since, lost=count)
        self._queue.append(_Queued(entry, _RECORD_BYTES, 0, count))
        self._queued_bytes += _RECORD_BYTES
        logger.error("The audit log could not keep up, and has lost %d records.", count)

    def _run(self) -> None:
        while True:
            with self._changed:
                if self._error is None:
                    self._changed.wait_for(lambda: self._queue or self._unreported or self._is_closing)
                else:
                    self._changed.wait_for(lambda: self._is_closing, _RETRY_SECONDS)
                is_closing = self._is_closing
            self._try_to_write()
            if is_closing and (self._error is not None or not (self._queue or self._unreported)):
                self._finish()
                return

    def _try_to_write(self) -> None:
        try:
            self._write_queued(self.open())
        except (OSError, NewerFormatError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            if self._error is None:
                logger.error(
                    "Cannot write the audit log in %s: %s. Records wait in memory.", self.place, cause
                )
            self._error = cause
        else:
            if self._error is not None:
                logger.info("The audit log is being written again.")
            self._error = None

    def _write_queued(self, log: Log) -> None:
        for _ in range(_RECORDS_PER_COMMIT // log.records_per_write):
            with self._changed:
                if self._unreported and not self._queue:
                    self._queue_loss()
                if not (some := list(islice(self._queue, log.records_per_write))):
                    break
            log.rotate_if_over(self.config.rotate_at, self.config.keep_files)
            log.append([_entry_of(each) for each in some])
            with self._changed:
                for each in some:
                    self._queue.popleft()
                    self._queued_bytes -= each.size
        log.commit()
        self._committed = str(log.last)

    def _finish(self) -> None:
        if lost := self._unreported + sum(each.stands_for for each in self._queue):
            logger.error("The audit log stops with %d records unwritten.", lost)
        if (log := self._log) is None:
            return
        try:
            if self._error is None:
                log.append([event_entry("stop", self._wall())])
            log.commit(is_open=False, lost=lost)
            logger.info("The audit log ends at record %s.", log.last)
        except OSError as error:
            logger.error("Cannot finish the audit log in %s: %s.", self.place, error.strerror)
        finally:
            log.close()


def _entry_of(queued: _Queued) -> bytes:
    content = queued.content
    return content if isinstance(content, bytes) else call_entry(content, queued.max_prompt)
