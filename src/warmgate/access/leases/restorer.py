"""Sees to it that Valkey counts all the spending that the ledgers know of, whatever it has lost."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from warmgate.access.leases.meter import LeasedMeter
from warmgate.access.meters import day_of
from warmgate.core.clock import Clock
from warmgate.stores.cluster import Cluster
from warmgate.stores.shared_spending import HostLedger, SharedLedger
from warmgate.stores.spending import Share
from warmgate.stores.valkey.errors import ValkeyError
from warmgate.stores.valkey.limits import Claim, Grant, LimitStore, Period, Report

_OTHER_HOSTS_SECONDS = 0.1
_SHARES_AT_ONCE = 200


class Restorer:
    def __init__(
        self,
        cluster: Cluster,
        store: LimitStore,
        ledger: SharedLedger,
        clock: Clock,
        ask_others: Callable[[str], None],
    ) -> None:
        self._cluster, self._store, self._ledger, self._clock = cluster, store, ledger, clock
        self._ask_others = ask_others
        self._restored: dict[str, Period] = {}  # by account

    def doubt_all(self) -> None:
        self._restored.clear()

    async def exchange(self, meter: LeasedMeter, report: Report, claims: Sequence[Claim]) -> Grant:
        """Raises ValkeyError."""
        account, period = meter.account, meter.period
        grant = await self._try(meter, report, claims)
        if grant is None:
            await self._restore(meter)
            grant = await self._store.exchange(account, period, report._replace(insists=False), claims)
            assert grant is not None
        return grant

    async def read(self, meter: LeasedMeter) -> list[Share] | None:
        """The meter learns of their sum."""
        today = meter.today
        shares = await self._ledger.read_shares(today, meter.account)
        if shares and today == meter.today:
            meter.note_spent(sum(each.today for each in shares), sum(each.this_month for each in shares))
        return shares

    async def offer(self, account: str | None) -> None:
        """Tells Valkey what only this host's ledger has on an account, or on all."""
        if isinstance(self._ledger, HostLedger):
            today = day_of(self._clock.wall())
            shares = await self._ledger.read_shares(today, account) or []
            with suppress(ValkeyError):  # it is asked for again when it is missed
                for at in range(0, len(shares), _SHARES_AT_ONCE):
                    await self._store.restore(today, shares[at : at + _SHARES_AT_ONCE])

    async def _try(self, meter: LeasedMeter, report: Report, claims: Sequence[Claim]) -> Grant | None:
        is_in_doubt = meter.budget is not None and self._restored.get(meter.account) != meter.period
        if is_in_doubt and self._cluster.valkey.is_up:
            return None
        return await self._store.exchange(meter.account, meter.period, report, claims)

    async def _restore(self, meter: LeasedMeter) -> None:
        """While the ledger cannot be read, each report tries again."""
        period = meter.period
        if (shares := await self.read(meter)) is None or period != meter.period:
            return
        if await self._store.restore_whole(meter.account, period, shares):
            self._ask_others(meter.account)
            if isinstance(self._ledger, HostLedger) and self._cluster.nodes > 1:
                await asyncio.sleep(_OTHER_HOSTS_SECONDS)
        self._restored[meter.account] = period
