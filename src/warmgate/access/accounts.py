"""The meters of all keys and tenants. They outlast a reload, and their spending outlasts a restart."""

from warmgate.access.meters import Meter, day_of
from warmgate.core.clock import Clock
from warmgate.core.config.access import Quota
from warmgate.stores.spending import Ledger


class Accounts:
    def __init__(self, ledger: Ledger, clock: Clock) -> None:
        self.clock = clock
        self._unsaved = ledger.unsaved
        self._opened = day_of(clock.wall())
        self._spent_before = ledger.totals(self._opened)
        self._meters: dict[str, Meter] = {}

    def of_key(self, key_id: str, quota: Quota) -> Meter:
        return self._meter(key_id, "This key", quota)

    def of_tenant(self, tenant: str, quota: Quota) -> Meter:
        return self._meter(f"tenant:{tenant}", f"The tenant `{tenant}`", quota)

    async def refresh(self) -> None:
        """Learns what other nodes have spent, if there are any."""

    def _new_meter(self, account: str, whose: str, spent: tuple[float, float]) -> Meter:
        return Meter(account, whose, self._unsaved, self._opened, *spent)

    def _meter(self, account: str, whose: str, quota: Quota) -> Meter:
        if (meter := self._meters.get(account)) is None:
            spent = self._spent_before.pop(account, (0.0, 0.0))
            meter = self._meters[account] = self._new_meter(account, whose, spent)
        meter.limit_to(quota, self.clock.monotonic())
        meter.turn_day(self.clock.wall())
        return meter
