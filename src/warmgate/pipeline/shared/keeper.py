"""Stores an answer in memory and, under its flight's token, in Valkey."""

import math
from collections.abc import Callable

from warmgate.cache.shared.tiers import SharedTiers
from warmgate.core.labels import Label
from warmgate.pipeline.call import KeyedCall
from warmgate.pipeline.keeper import Keeper
from warmgate.pipeline.shared.leases import Leases


class SharedKeeper(Keeper):
    handover_seconds = 5.0

    def __init__(self, tiers: SharedTiers, leases: Leases, wall: Callable[[], float]) -> None:
        super().__init__(tiers, wall)
        self._shared = tiers
        self._leases = leases.by_key

    def store(
        self,
        keyed: KeyedCall,
        key: bytes,
        label: Label,
        headers: bytes,
        body: bytes,
        cost: int,
        longest: float = math.inf,
    ) -> float | None:
        expires_at = super().store(keyed, key, label, headers, body, cost, longest)
        if expires_at is not None and (record := self._shared.unsettled.get(key)) is not None:
            lease, is_update = self._leases.get(key), keyed.controls.no_cache
            if (
                self._shared.share(record, lease.token if lease else 0, keyed.call.arrived, is_update)
                and lease
            ):
                lease.is_held = False
        return expires_at
