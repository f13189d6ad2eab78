"""The bounded queue of calls that wait for a free place at a target.

- Classes are served in the ratio 27 : 9 : 3 : 1, so a lower one is slower but never starves.
- Within a class tenants take turns, and each tenant's calls go in order.
- When it is full, the tenant with the most waiting loses its least urgent call.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Protocol, TypeVar

K = TypeVar("K")

CLASSES = 4
_STRIDE = 3


class Waiter(Protocol):
    def resume(self) -> bool:
        """Try again. True if it need wait no longer. It does not touch this queue."""

    def push_out(self) -> None:
        """It has lost its place to another tenant."""


class WaitingLine:
    def __init__(self) -> None:
        self._classes: list[dict[str, dict[Waiter, None]]] = [{} for _ in range(CLASSES)]
        self._turns = [0] * CLASSES
        self._turn = 0
        self._places: dict[Waiter, tuple[int, str, Hashable]] = {}
        self._by_tenant: Counter[str] = Counter()
        self._by_need: Counter[Hashable] = Counter()

    def __len__(self) -> int:
        return len(self._places)

    def is_crowded_by(self, tenant: str) -> bool:
        """Whether this tenant has more than an equal share of a queue that others use too."""
        return self._by_tenant[tenant] * len(self._by_tenant) > len(self._places)

    def join(self, waiter: Waiter, rank: int, tenant: str, need: Hashable, size: int) -> bool:
        """False if there is no room. Waiters with the same `need` can use the same targets."""
        if len(self._places) >= size and not self._make_room(rank, tenant):
            return False
        if not self._classes[rank]:
            self._turns[rank] = max(self._turns[rank], self._turn + _STRIDE**rank)
        self._classes[rank].setdefault(tenant, {})[waiter] = None
        self._places[waiter] = rank, tenant, need
        self._by_tenant[tenant] += 1
        self._by_need[need] += 1
        return True

    def leave(self, waiter: Waiter) -> None:
        rank, tenant, need = self._places.pop(waiter)
        tenants = self._classes[rank]
        del tenants[tenant][waiter]
        if not tenants[tenant]:
            del tenants[tenant]
        _count_down(self._by_tenant, tenant)
        _count_down(self._by_need, need)

    def serve(self, most: int | None = None) -> int:
        """Let waiters go on, in their order, for as long as any can. Returns how many did."""
        stuck: set[Hashable] = set()
        served = 0
        while served != most and (waiter := self._next_to_go(stuck)) is not None:
            rank, tenant, _ = self._places[waiter]
            tenants = self._classes[rank]
            tenants[tenant] = tenants.pop(tenant)
            self._turn = max(self._turn, self._turns[rank])
            self._turns[rank] += _STRIDE**rank
            self.leave(waiter)
            served += 1
        return served

    def _next_to_go(self, stuck: set[Hashable]) -> Waiter | None:
        for waiter in self._in_order():
            if len(stuck) == len(self._by_need):
                break
            if (need := self._places[waiter][2]) not in stuck:
                if waiter.resume():
                    return waiter
                stuck.add(need)
        return None

    def _in_order(self) -> Iterator[Waiter]:
        for rank in sorted(range(CLASSES), key=self._turns.__getitem__):
            for waiters in self._classes[rank].values():
                yield from waiters

    def _make_room(self, rank: int, tenant: str) -> bool:
        """At the cost of a tenant with more waiting or, failing that, of one's own less urgent call."""
        heaviest, count = self._by_tenant.most_common(1)[0]
        payer, most_urgent = (heaviest, 0) if count > self._by_tenant[tenant] + 1 else (tenant, rank + 1)
        for tenants in reversed(self._classes[most_urgent:]):
            if waiters := tenants.get(payer):
                loser = next(reversed(waiters))
                self.leave(loser)
                loser.push_out()
                return True
        return False


def _count_down(counts: Counter[K], key: K) -> None:
    counts[key] -= 1
    if not counts[key]:
        del counts[key]
