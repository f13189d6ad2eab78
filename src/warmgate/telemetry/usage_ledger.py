"""Adds up records on the event loop, and every few seconds hands the sums to a thread to store."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, date, datetime
from typing import Any

from warmgate.core.clock import Clock
from warmgate.core.errors import SetupError
from warmgate.core.records import NO_TOKENS, Record
from warmgate.core.units import DAY
from warmgate.stores.usage_store import OTHER, Group, Totals, UsageStore
from warmgate.telemetry.usage_report import UsageQuery, usage_report

logger = logging.getLogger("warmgate")

GATEWAY = "(gateway)"
UNKNOWN = "(unknown)"
_WRITE_EVERY_SECONDS = 5.0
_MAX_UNWRITTEN = 20_000

_Sums = dict[tuple[float, str, str, str], Totals]  # the day is a count of days


class UsageLedger:
    wants_each = wants_prompts = False

    def __init__(self, open_store: Callable[[], UsageStore], kept_days: int, clock: Clock) -> None:
        """The store is not opened before it is needed."""
        self.kept_days = kept_days
        self._open_store, self._wall = open_store, clock.wall
        self._thread = ThreadPoolExecutor(1, "warmgate-usage")
        self._sums: _Sums = {}
        self._writing: Future[None] | None = None
        self._write_at = clock.monotonic() + _WRITE_EVERY_SECONDS
        # These belong to the thread.
        self._store: UsageStore | None = None
        self._unwritten: dict[Group, Totals] = {}
        self._is_failing = False

    def observe(self, records: Sequence[Record]) -> None:
        sums = self._sums
        for record in records:
            if not (record.tenant or record.errand):  # whoever was not let in has used nothing
                continue
            model = record.model if record.entry else UNKNOWN
            group = record.arrived // DAY, record.tenant or GATEWAY, record.key_id, model
            if (totals := sums.get(group)) is None:
                group = group if len(sums) < _MAX_UNWRITTEN else (group[0], OTHER, OTHER, OTHER)
                totals = sums.setdefault(group, Totals())
            _add_record(totals, record)

    def check_deadlines(self, now: float) -> None:
        if now >= self._write_at and (self._writing is None or self._writing.done()):
            self._write_at = now + _WRITE_EVERY_SECONDS
            self._flush()

    async def report(self, query: UsageQuery) -> dict[str, Any]:
        """Raises ValueError, SetupError or sqlite3.Error."""
        self._flush()
        return await asyncio.wrap_future(self._thread.submit(self._report, query))

    async def close(self) -> None:
        self._flush()
        await asyncio.wrap_future(self._thread.submit(self._close))
        self._thread.shutdown()

    def _flush(self) -> None:
        if self._sums or self._is_failing:
            sums, self._sums = self._sums, {}
            self._writing = self._thread.submit(self._write, sums)

    def _opened(self) -> UsageStore:
        self._store = self._store or self._open_store()
        return self._store

    def _write(self, sums: _Sums) -> None:
        """Sums that the disk refuses stay in memory until it takes them."""
        for (days, tenant, key, model), totals in sums.items():
            group = str(_date_at(days * DAY)), tenant, key, model
            if len(self._unwritten) >= _MAX_UNWRITTEN and group not in self._unwritten:
                group = group[0], OTHER, OTHER, OTHER
            earlier = self._unwritten.setdefault(group, Totals())
            for name in Totals.__struct_fields__:
                setattr(earlier, name, getattr(earlier, name) + getattr(totals, name))
        try:
            self._opened().add(self._unwritten, _date_at(self._wall()), self.kept_days)
        except (sqlite3.Error, SetupError) as error:
            if not self._is_failing:
                logger.error("Cannot store the totals of usage, which wait in memory: %s", error)
            self._is_failing = True
        else:
            self._unwritten, self._is_failing = {}, False

    def _report(self, query: UsageQuery) -> dict[str, Any]:
        return usage_report(self._opened(), query) | {"is_behind": self._is_failing}

    def _close(self) -> None:
        if self._store is not None:
            self._store.close()


def _add_record(totals: Totals, record: Record) -> None:
    count, tokens = record.count, record.tokens
    if not record.errand:
        totals.requests += count
        if record.has_failed:
            totals.failed += count
        elif record.outcome in ("hit", "collapsed"):
            totals.hits += count
    if tokens is not NO_TOKENS:
        totals.input_tokens += tokens.input * count
        totals.cached_input_tokens += tokens.cached_input * count
        totals.output_tokens += tokens.output * count
        totals.estimated += tokens.is_estimated * count
    if record.cost is None:
        totals.unpriced += count
    else:
        totals.cost += record.cost * count
    if record.saved_tokens or record.saved_seconds:
        totals.saved_tokens += record.saved_tokens * count
        totals.saved_cost += record.saved_cost * count
        totals.saved_seconds += record.saved_seconds * count


def _date_at(wall: float) -> date:
    return datetime.fromtimestamp(wall, UTC).date()
