"""The meters of all keys and tenants, on one node of a cluster."""

from contextlib import suppress

from warmgate.access.accounts import Accounts
from warmgate.access.leases.broker import Broker
from warmgate.access.leases.meter import LeasedMeter
from warmgate.access.meters import Meter, day_of
from warmgate.stores.shared_spending import SharedLedger
from warmgate.stores.valkey.errors import ValkeyError

_READ_AT_ONCE = 200


class LeasedAccounts(Accounts):
    def __init__(self, ledger: SharedLedger, broker: Broker) -> None:
        super().__init__(ledger, broker.clock)
        self._ledger, self._broker = ledger, broker

    async def refresh(self) -> None:
        wall = self.clock.wall()
        today = day_of(wall)
        totals = await self._ledger.read_totals(today)
        if totals is not None:
            self._opened, self._spent_before = today, totals
        meters = [m for m in self._meters.values() if m.budget is not None and isinstance(m, LeasedMeter)]
        for meter in meters:
            meter.turn_day(wall)
            if totals and meter.today == today and meter.account in totals:
                meter.note_spent(*totals[meter.account])
        with suppress(ValkeyError):
            for at in range(0, len(meters), _READ_AT_ONCE):
                await self._ask_valkey(meters[at : at + _READ_AT_ONCE])

    async def _ask_valkey(self, meters: list[LeasedMeter]) -> None:
        asked = [(meter.account, meter.period) for meter in meters]
        for meter, (_, period), spent in zip(
            meters, asked, await self._broker.store.spent(asked), strict=True
        ):
            if meter.period == period:
                meter.note_spent_in_period(spent)

    def _new_meter(self, account: str, whose: str, spent: tuple[float, float]) -> Meter:
        return LeasedMeter(account, whose, self._unsaved, self._opened, spent, self._broker)
