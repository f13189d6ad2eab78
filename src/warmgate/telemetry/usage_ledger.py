"""Adds up records on the event loop, and every few seconds hands the sums to a storage.

A batch that failed may have been stored all the same, so it is offered again unchanged. Later sums wait
behind it.
"""

import asyncio
import logging
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

from warmgate.core.clock import Clock
from warmgate.core.records import NO_TOKENS, Record
from warmgate.core.units import DAY
from warmgate.stores.usage import OTHER, Batch, Totals, UsageError, UsageStorage
from warmgate.telemetry.usage_report import UsageQuery, usage_report

logger = logging.getLogger("warmgate")

GATEWAY = "(gateway)"
UNKNOWN = "(unknown)"
_MAX_UNWRITTEN = 20_000

_Sums = dict[tuple[float, str, str, str], Totals]  # the day is a count of days


class UsageLedger:
    wants_each = wants_prompts = False

    def __init__(self, storage: UsageStorage, kept_days: int, clock: Clock, write_every: float = 5.0) -> None:
        self.kept_days = kept_days
        self._storage, self._wall, self._write_every = storage, clock.wall, write_every
        self._sums: _Sums = {}
        self._batches = 0
        self._unconfirmed: Batch | None = None
        self._writing: asyncio.Task[None] | None = None
        self._write_at = clock.monotonic() + write_every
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
            self._write_at = now + self._write_every
            self._start_writing()

    async def report(self, query: UsageQuery) -> dict[str, Any]:
        """Raises ValueError or UsageError."""
        await self._flush()
        return await usage_report(self._storage, query) | {"is_behind": self._is_failing}

    async def close(self) -> None:
        await self._flush()
        if self._unconfirmed is not None:
            lost = sum(each.requests for each in (*self._unconfirmed.totals.values(), *self._sums.values()))
            logger.error("The totals of usage stop with up to %d requests unwritten.", lost)
        await self._storage.close()

    async def _flush(self) -> None:
        await self._wait_for_writing()
        self._start_writing()
        await self._wait_for_writing()

    async def _wait_for_writing(self) -> None:
        if self._writing is not None and not self._writing.done():
            await asyncio.shield(self._writing)  # a caller who leaves must not cut a write short

    def _start_writing(self) -> None:
        if (self._sums or self._unconfirmed) and (self._writing is None or self._writing.done()):
            self._writing = asyncio.create_task(self._write())

    async def _write(self) -> None:
        try:
            if self._unconfirmed is not None:
                await self._storage.add(self._unconfirmed)
            if self._sums:
                self._unconfirmed = self._next_batch()
                await self._storage.add(self._unconfirmed)
        except UsageError as error:
            if not self._is_failing:
                logger.error("Cannot store the totals of usage, which wait in memory: %s", error)
            self._is_failing = True
        else:
            self._unconfirmed, self._is_failing = None, False

    def _next_batch(self) -> Batch:
        sums, self._sums = self._sums, {}
        self._batches += 1
        dates = {days: str(_date_at(days * DAY)) for days in {group[0] for group in sums}}
        totals = {
            (dates[days], tenant, key, model): each for (days, tenant, key, model), each in sums.items()
        }
        return Batch(self._batches, totals, _date_at(self._wall()) - timedelta(self.kept_days))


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
