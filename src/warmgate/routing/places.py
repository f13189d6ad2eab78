"""Makes a target's `concurrency` hold for all processes together.

A replica's `limit` is the places that this process has been granted, and the rest of routing reads only that.

- A call with no free place asks for one before it is routed. A place that is not needed goes back at once.
- What a claim reports as in use covers all that the process may use until the answer comes.
- While the ledger cannot be reached, each process takes an equal share, and at least one place.
"""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from warmgate.routing.replica import Replica
from warmgate.stores.valkey.target_places import Claim, PlaceLedger

_TICK_SECONDS = 0.025  # how often a process with a queue asks again
_TICKS_PER_RENEWAL = 10
# Of a large cap, each process keeps a few places in hand, so that most calls need no round trip.
_CAP_PER_SPARE = 8


class Share:
    """This process's part of one replica's cap."""

    def __init__(self, places: "Places", replica: Replica, name: str) -> None:
        self._places = places
        self.replica = replica
        self.asking = 0  # calls that wait for an answer from the ledger
        self.is_short = False
        self.booked = 0  # what the ledger takes it to hold
        self._name = name
        self._need = self._spare = 0  # as last claimed

    def note_change(self) -> None:
        """A call has ended, or has joined a queue."""
        need, replica = self._count_need(), self.replica
        has_too_many = self.booked > min(need + 2 * self._spare, max(replica.limit, replica.in_flight))
        has_too_few = need > replica.limit and not self.is_short
        if (has_too_many or has_too_few) and not self._is_lifted():
            self._places.claim_soon(self)

    def lacks_room(self) -> bool:
        """With a queue, it is asking already."""
        replica = self.replica
        return replica.in_flight + self.asking >= replica.limit and not any(replica.lines)

    def claim(self, nodes: int) -> Claim:
        if self._is_lifted():
            return self.last_claim()
        replica, cap = self.replica, int(self.replica.cap)
        self._need = self._count_need()
        self._spare = self._need and cap // (_CAP_PER_SPARE * nodes)
        replica.limit = min(replica.limit, self._need + self._spare)
        self.booked = max(replica.in_flight, int(replica.limit))
        return self._name, cap, self.booked, self._need, self._spare

    def last_claim(self) -> Claim:
        """Gives every place back."""
        self.booked = self._need = 0
        return self._name, 0, 0, 0, 0

    def accept(self, granted: int | None, nodes: int) -> None:
        if self._is_lifted():
            return
        replica = self.replica
        replica.limit = max(replica.cap // nodes, 1) if granted is None else min(granted, replica.cap)
        self.booked = 0 if granted is None else max(self.booked, granted)
        self.is_short = replica.limit < self._need
        replica.offer_room()

    def is_idle(self) -> bool:
        return self._is_lifted() or not (self.booked or self.is_short or self.replica.limit)

    def _is_lifted(self) -> bool:
        """A reload has removed the cap."""
        return self.replica.share is not self

    def _count_need(self) -> int:
        return self.replica.in_flight + self.asking + sum(map(len, self.replica.lines))


_Asker = tuple[list[Share], Callable[[], None]]


class Places:
    """One exchange with the ledger is under way at a time, for all the shares that have changed."""

    def __init__(self, ledger: PlaceLedger, nodes: Callable[[], int]) -> None:
        self._ledger = ledger
        self._nodes = nodes
        self._active: set[Share] = set()
        self._changed: set[Share] = set()
        self._askers: list[_Asker] = []
        self._is_busy = self._is_closed = False
        self._ticks = 0
        self._timer: asyncio.TimerHandle | None = None

    def ask(self, replicas: Iterable[Replica], then: Callable[[], None]) -> bool:
        """True if a place is being asked for at these. `then` may take one of those that are granted."""
        shares = [each.share for each in replicas if each.share is not None]
        if self._is_closed or not any(share.lacks_room() for share in shares):
            return False
        self._askers.append((shares, then))
        for share in shares:
            share.asking += 1
            self.claim_soon(share)
        return True

    def claim_soon(self, share: Share) -> None:
        self._changed.add(share)
        if not (self._is_busy or self._is_closed):
            self._is_busy = True
            asyncio.get_running_loop().call_soon(self._send)

    def close(self) -> list[Claim]:
        """The claims that give every place back."""
        self._is_closed = True
        if self._timer is not None:
            self._timer.cancel()
        return [share.last_claim() for share in self._active]

    def _send(self) -> None:
        shares, askers, nodes = list(self._changed), self._askers, self._nodes()
        self._changed, self._askers = set(), []
        self._ledger.claim([share.claim(nodes) for share in shares], partial(self._answer, shares, askers))

    def _answer(self, shares: list[Share], askers: list[_Asker], grants: Sequence[int] | None) -> None:
        self._is_busy = False
        if self._is_closed:
            return
        self._active.update(shares)
        if self._changed:
            self.claim_soon(next(iter(self._changed)))
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)
        for at, share in enumerate(shares):
            share.accept(None if grants is None else grants[at], self._nodes())
        for asked, then in askers:
            for share in asked:
                share.asking -= 1
            then()
        for share in shares if grants is not None else ():
            share.note_change()

    def _tick(self) -> None:
        self._ticks += 1
        self._active = {share for share in self._active if not share.is_idle()}
        for share in self._active:
            if share.is_short or self._ticks % _TICKS_PER_RENEWAL == 0:
                self.claim_soon(share)
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(_TICK_SECONDS, self._tick) if self._active else None
