"""Where each conversation's last turn went, whichever node routed it."""

import asyncio
from collections.abc import Collection, Sequence

from xxhash import xxh3_64_intdigest

from warmgate.routing.earlier_routes import EarlierRoutes, Key
from warmgate.stores.valkey.hints import HintBoard


class SharedRoutes(EarlierRoutes):
    def __init__(self, board: HintBoard) -> None:
        super().__init__()
        self._board = board

    def has_peers(self) -> bool:
        return self._board.is_up()

    def remember(self, tenant: str, key: Key, model: str, now: float) -> None:
        super().remember(tenant, key, model, now)
        self._board.post((_hash_of(tenant, key), _tag_of(model)))

    async def ask_peers(self, tenant: str, keys: Sequence[Key], models: Collection[str], now: float) -> None:
        tags: list[int] = []
        is_answered = asyncio.Event()

        def take(found: Sequence[int]) -> None:
            tags.extend(found)
            is_answered.set()

        self._board.read((), [_hash_of(tenant, key) for key in keys], take)
        await is_answered.wait()
        by_tag = {_tag_of(model): model for model in models}
        for key, tag in zip(keys, tags, strict=True):
            if tag in by_tag:
                super().remember(tenant, key, by_tag[tag], now)


def _hash_of(tenant: str, key: Key) -> int:
    name, conversation = key
    return xxh3_64_intdigest(b"%b\0%b\0%b" % (tenant.encode(), name.encode(), conversation))


def _tag_of(model: str) -> int:
    return xxh3_64_intdigest(model.encode())
