"""Keeps one tenant from another's responses and conversations, though they share a provider account."""

import asyncio
from collections.abc import Sequence

from warmgate.core.errors import ApiError
from warmgate.core.provider_ids import MAX_ID_LENGTH, Ownership, ProviderId
from warmgate.stores.id_ledger import IdLedger

MAX_REFERENCES = 10_000


class Recording:
    """Puts ids on record. If other processes read them, a reply waits for the future that it returns."""

    def __init__(self, ledger: IdLedger, is_shared: bool) -> None:
        self._ledger = ledger
        self.is_shared = is_shared

    def __call__(self, ids: Sequence[ProviderId], ownership: Ownership) -> asyncio.Future[None] | None:
        for each in ids:
            if len(each.id) <= MAX_ID_LENGTH:
                self._ledger.add(each, ownership)
        return self._ledger.written() if self.is_shared else None


class Owners:
    def __init__(self, ledger: IdLedger, is_shared: bool) -> None:
        self._ledger = ledger
        self.record = Recording(ledger, is_shared)
        self.several_tenants = True  # the careful reading, until a configuration says

    async def recorded(self, ids: Sequence[ProviderId]) -> dict[str, Ownership]:
        """What is on record for these ids, whoever asks."""
        return await self._ledger.find([each.id for each in ids])

    async def find(self, references: Sequence[ProviderId], tenant: str) -> Ownership | None:
        """Where the referenced objects live, or None if the gateway has seen none of them."""
        if len(references) > MAX_REFERENCES or any(len(each.id) > MAX_ID_LENGTH for each in references):
            message = f"A request may refer to {MAX_REFERENCES} ids of up to {MAX_ID_LENGTH} characters."
            raise ApiError(400, "too_many_ids", message)
        found = await self._ledger.find([each.id for each in references])
        for each in references:
            ownership = found.get(each.id)
            # A response that is unknown may be another tenant's, and merely forgotten. Conversations are
            # never forgotten, so an unknown one was made outside the gateway and goes to its first user.
            unclaimed = not (self.several_tenants and each.is_read) or each.kind == "conversation"
            if not (unclaimed if ownership is None else ownership.tenant == tenant):
                raise ApiError(404, "not_found", f"There is no {each.kind} with id {each.id!r}.")
        held = [found[each.id] for each in references if each.is_read and each.id in found]
        if len({ownership.upstream for ownership in held}) > 1:
            raise ApiError(
                400, "mixed_upstreams", "The request refers to objects that different upstreams hold."
            )
        return held[0] if held else None
