"""A meter that tells this node's spending from the cluster's."""

from datetime import date

from warmgate.access.meters import Meter
from warmgate.stores.spending import Charges
from warmgate.stores.valkey.limits import Period


class Spender(Meter):
    """`spent` is the least that the cluster has spent: the most that was heard of, and own charges since."""

    def __init__(
        self, account: str, whose: str, unsaved: Charges, today: date, spent: tuple[float, float]
    ) -> None:
        self._own_today = self._own_this_month = 0.0
        super().__init__(account, whose, unsaved, today, *spent)

    @property
    def period(self) -> Period:
        return Period.of(self.today, self.quota.budget_per == "day")

    @property
    def own_spent(self) -> float:
        return self._own_today if self.quota.budget_per == "day" else self._own_this_month

    def turn_day(self, wall: float) -> None:
        before = self.today
        super().turn_day(wall)
        if self.today != before:
            self._own_today = 0.0
            if self.today.replace(day=1) != before.replace(day=1):
                self._own_this_month = 0.0

    def charge(self, cost: float, wall: float) -> None:
        super().charge(cost, wall)
        self._own_today += cost
        self._own_this_month += cost

    def note_spent(self, today: float, this_month: float) -> None:
        self.spent_today = max(self.spent_today, today)
        self.spent_this_month = max(self.spent_this_month, this_month, today)
        self.spent = self.spent_today if self.quota.budget_per == "day" else self.spent_this_month

    def note_spent_in_period(self, dollars: float) -> None:
        self.note_spent(dollars if self.quota.budget_per == "day" else 0.0, dollars)
