"""The model names on offer. Where a name is a pattern, its upstream is asked what it has."""

import asyncio
from typing import NamedTuple

import msgspec

from warmgate.core.clock import Clock
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers
from warmgate.core.units import MB
from warmgate.routing.models import ModelTable
from warmgate.routing.upstream import Upstream

_FRESH_SECONDS = 60.0
_PATIENCE_SECONDS = 5.0
_MAX_LIST_BYTES = 16 * MB


class _Listed(msgspec.Struct):
    id: str


class _Listing(msgspec.Struct):
    data: list[_Listed] | None


_decode_listing = msgspec.json.Decoder(_Listing | list[_Listed]).decode


class _Asked(NamedTuple):
    at: float
    names: asyncio.Task[list[str]]


class Catalog:
    def __init__(self, table: ModelTable, clock: Clock, headers: bytes) -> None:
        self._table = table
        self._clock = clock
        self._headers = headers
        self._asked: dict[str, _Asked] = {}

    async def names(self) -> list[str]:
        table = self._table
        patterns = {
            name: model.targets[0]
            for name, model in table.models.items()
            if name.endswith("*") and model.targets
        }
        offers = {name: self._offer(table.upstreams[target.upstream]) for name, target in patterns.items()}
        names = [name for name in table.models if not name.endswith("*")]
        for pattern, target in patterns.items():
            if target.model in (None, "*"):
                prefix = pattern[:-1] if target.model else ""
                offered = (prefix + name for name in await asyncio.shield(offers[pattern]))
                names += (name for name in offered if table.entry_for(name) == pattern)
        return list(dict.fromkeys(names))

    async def close(self) -> None:
        for asked in self._asked.values():
            asked.names.cancel()
        await asyncio.gather(*(asked.names for asked in self._asked.values()), return_exceptions=True)

    def _offer(self, upstream: Upstream) -> asyncio.Task[list[str]]:
        now, asked = self._clock.monotonic(), self._asked.get(upstream.name)
        if asked is None or now - asked.at > _FRESH_SECONDS:
            asked = self._asked[upstream.name] = _Asked(now, asyncio.create_task(self._ask(upstream)))
        return asked.names

    async def _ask(self, upstream: Upstream) -> list[str]:
        example = [upstream.provider.example] if upstream.provider.example else []
        try:
            return example + await list_models(upstream, self._headers)
        except ApiError:
            return example  # not every upstream has a list, and one that is down must not hide the others


async def list_models(upstream: Upstream, headers: bytes) -> list[str]:
    """Raises ApiError."""
    reply = _WholeReply()
    query = b"limit=1000" if upstream.apis[0] == "messages" else b""  # or Anthropic lists twenty
    transfer = upstream.send(upstream.apis[0], b"GET", b"/models", query, headers, b"", reply)
    try:
        await asyncio.wait_for(reply.ended.wait(), _PATIENCE_SECONDS)
    except TimeoutError:
        raise ApiError(
            504, "upstream_timeout", f"The upstream `{upstream.name}` did not answer in time."
        ) from None
    finally:
        transfer.cancel()
    if reply.error is not None:
        raise reply.error
    if reply.status != 200:
        raise ApiError(
            reply.status, "upstream_error", f"The upstream `{upstream.name}` answered {reply.status}."
        )
    try:
        listing = _decode_listing(reply.body)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        raise ApiError(
            502, "upstream_failed", f"The upstream `{upstream.name}` sent no list of models."
        ) from None
    models = listing.data if isinstance(listing, _Listing) else listing  # Together sends a bare list
    return [model.id.removeprefix("models/") for model in models or ()]  # Gemini adds the prefix


class _WholeReply:
    def __init__(self) -> None:
        self.status = 0
        self.body = bytearray()
        self.error: ApiError | None = None
        self.ended = asyncio.Event()

    def on_head(self, status: int, headers: Headers) -> None:
        self.status = status

    def on_data(self, chunk: bytes) -> None:
        self.body += chunk
        if len(self.body) > _MAX_LIST_BYTES:
            self.ended.set()

    def on_end(self) -> None:
        self.ended.set()

    def on_failure(self, error: ApiError) -> None:
        self.error = error
        self.ended.set()
