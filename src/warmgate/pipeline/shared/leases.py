"""The right, among all nodes, to make the call for a key. Each flight that may store has one."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from warmgate.stores.valkey.answer_scripts import LEASE_SECONDS
from warmgate.stores.valkey.answers import Answers

_RENEWED_EVERY = LEASE_SECONDS / 3


class Lease(Struct, eq=False):
    key: bytes
    token: int = 0  # 0 for a call that Valkey does not know of
    is_held: bool = False
    asked_at: float = 0.0
    on_end: Callable[[], None] | None = None


class Leases:
    def __init__(self, answers: Answers) -> None:
        self.by_key: dict[bytes, Lease] = {}
        self._answers = answers
        self._offered: Lease | None = None
        self._renewing: asyncio.TimerHandle | None = None

    def offer(self, lease: Lease, go_on: Callable[[], None]) -> None:
        """To the flight that `go_on` launches. If it launches none, the lease is given up."""
        self._offered = lease
        try:
            go_on()
        finally:
            self._offered = None
            if self.by_key.get(lease.key) is not lease:
                self.end(lease)

    def begin(self, key: bytes, asked_at: float) -> Lease:
        lease, self._offered = self._offered, None
        if lease is None or lease.key != key:
            lease = Lease(key)
        if (earlier := self.by_key.get(key)) is not None:
            self.give_up(earlier)
        lease.asked_at, self.by_key[key] = asked_at, lease
        if self._renewing is None:
            self._renew_later()
        return lease

    def give_up(self, lease: Lease, frees_all: bool = False) -> None:
        if self.by_key.get(lease.key) is lease:
            del self.by_key[lease.key]
        if lease.is_held:
            lease.is_held = False
            self._answers.release(lease.key, lease.token, frees_all)

    def end(self, lease: Lease, frees_all: bool = False) -> None:
        self.give_up(lease, frees_all)
        if lease.on_end is not None:
            lease.on_end()

    def close(self) -> None:
        for lease in list(self.by_key.values()):
            self.give_up(lease)
        if self._renewing is not None:
            self._renewing.cancel()

    def _renew_later(self) -> None:
        # In real time, like the expiry.
        self._renewing = asyncio.get_running_loop().call_later(_RENEWED_EVERY, self._renew)

    def _renew(self) -> None:
        self._renewing = None
        for lease in self.by_key.values():
            if lease.is_held:
                self._answers.renew(lease.key, lease.token)
        if self.by_key:
            self._renew_later()
