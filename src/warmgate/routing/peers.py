"""Joins a fleet's pools, caps and shadows to those of the other processes."""

from collections.abc import Callable, Iterator

import msgspec
from xxhash import xxh3_64_hexdigest

from warmgate.routing.fleet import Fleet
from warmgate.routing.hints import Hints
from warmgate.routing.places import Places, Share
from warmgate.routing.planning import PREFIX_BLIND
from warmgate.routing.pool import Pool
from warmgate.routing.replica import Replica
from warmgate.stores.valkey.hints import HintBoard


class Peers:
    def __init__(
        self,
        fleet: Fleet,
        new_board: Callable[[str, int], HintBoard],
        places: Places,
        nodes: Callable[[], int],
    ) -> None:
        """`new_board` takes a pool's name and the number of its members."""
        self._fleet = fleet
        self._new_board = new_board
        self._places = places
        self._nodes = nodes

    def adopt(self) -> None:
        """Follows each new configuration."""
        for (_, model), replica in self._fleet.replicas.items():
            self._share_cap(replica, model)
        for pool in self._pools():
            has_a_choice = len(pool.members) > 1 and pool.settings.strategy not in PREFIX_BLIND
            pool.hints = Hints(pool, self._new_board(pool.name, len(pool.members))) if has_a_choice else None
            pool.places = self._places if any(each.replica.share for each in pool.members) else None
        self._divide_shadows()

    def check_deadlines(self, now: float) -> None:
        for pool in self._pools():
            if pool.hints is not None:
                pool.hints.age(now)
        self._divide_shadows()

    def _pools(self) -> Iterator[Pool]:
        return (pool for served in self._fleet.served.values() for pool in served.pools())

    def _share_cap(self, replica: Replica, model: str) -> None:
        upstream = replica.pulse.upstream
        if not replica.is_limited or upstream.config.model:  # each process runs its own local model
            if replica.share is not None:
                self._places.claim_soon(replica.share)
            replica.share, replica.limit = None, replica.cap
        elif replica.share is None:
            name = xxh3_64_hexdigest(msgspec.json.encode([upstream.name, upstream.config.url, model]))
            replica.share, replica.limit = Share(self._places, replica, name), 0
            if replica.in_flight:
                self._places.claim_soon(replica.share)

    def _divide_shadows(self) -> None:
        for served in self._fleet.served.values():
            if served.shadow is not None:
                served.shadow.limit = max(served.shadow.config.concurrency // self._nodes(), 1)
