"""`/admin/cache/`."""

from collections.abc import Callable
from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, Raw, Struct, UnsetType
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.api.admin_requests import read_fields
from warmgate.cache.chains import prefix_chain
from warmgate.cache.tiers import Tiers
from warmgate.core.errors import ApiError
from warmgate.core.labels import LINK_BYTES, MAX_LINKS, Selector
from warmgate.pipeline.prewarming import Prewarmer
from warmgate.pipeline.purging import Purger
from warmgate.pipeline.warming import Warmer
from warmgate.stores.disk_cache import Listed

MAX_LISTED = 10_000
_BRANCHES_SHOWN = 20
_Chain = Annotated[str, Meta(pattern=f"^([0-9a-f]{{{2 * LINK_BYTES}}}){{1,{MAX_LINKS}}}\\Z")]
_HeaderName = Annotated[str, Meta(pattern="^[A-Za-z0-9_-]{1,256}\\Z")]
_HeaderValue = Annotated[str, Meta(pattern="^[ -~]{0,4096}\\Z")]
_Key = Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}\\Z")]


class _Selection(Struct, forbid_unknown_fields=True):
    """A misspelled field, or a null, must not widen a purge to everything."""

    tenant: str | UnsetType = UNSET
    model: str | UnsetType = UNSET
    prefix: Annotated[list[dict[str, object]], Meta(min_length=1)] | _Chain | UnsetType = UNSET
    key: _Key | UnsetType = UNSET

    def selector(self) -> Selector:
        try:
            prefix = (
                bytes.fromhex(self.prefix)
                if isinstance(self.prefix, str)
                else prefix_chain(self.prefix or ())
            )
        except ValueError as error:
            raise ApiError(400, "invalid_request", f"`prefix` is not valid: {error}.") from None
        tenant, model = (None if name is UNSET else name for name in (self.tenant, self.model))
        return Selector(tenant, model, prefix, None if self.key is UNSET else bytes.fromhex(self.key))


class _Listing(_Selection):
    limit: Annotated[int, Meta(ge=1, le=MAX_LISTED)] = 100


class _Pinning(_Selection):
    pinned: bool = True


class _Warming(Struct, forbid_unknown_fields=True):
    body: Raw
    url: str = "/v1/chat/completions"
    headers: dict[_HeaderName, _HeaderValue] = msgspec.field(default_factory=dict)
    tenant: str | None = None


class CacheAdmin:
    def __init__(
        self,
        tiers: Tiers,
        purger: Purger,
        warmer: Warmer,
        prewarmer: Prewarmer | None,
        wall: Callable[[], float],
    ) -> None:
        self._tiers = tiers
        self._purger = purger
        self._warmer = warmer
        self._prewarmer = prewarmer
        self._wall = wall

    def routes(self) -> list[Route]:
        return [
            Route("/admin/cache/stats", self._stats, methods=["GET", "POST"]),
            Route("/admin/cache/list", self._list, methods=["GET", "POST"]),
            Route("/admin/cache/purge", self._purge, methods=["POST"]),
            Route("/admin/cache/pin", self._pin, methods=["POST"]),
            Route("/admin/cache/warm", self._warm, methods=["POST"]),
        ]

    async def _stats(self, request: Request) -> Response:
        tiers, prewarmer = self._tiers, self._prewarmer
        selector = (await read_fields(request, _Selection)).selector()._replace(key=None)
        branches = tiers.memory.usage(selector, _BRANCHES_SHOWN)
        shared = tiers.shared_stats()
        return JSONResponse(
            {
                "memory": tiers.memory.stats()._asdict(),
                "disk": tiers.disk and {**tiers.disk.stats()._asdict(), "hits": tiers.disk_hits},
                **({} if shared is None else {"shared": shared}),
                "prewarm": prewarmer
                and {"calls": prewarmer.calls, "tokens_left": int(prewarmer.tokens_left())},
                "largest": [{**branch._asdict(), "prefix": branch.prefix.hex()} for branch in branches],
            }
        )

    async def _list(self, request: Request) -> Response:
        chosen = await read_fields(request, _Listing)
        entries = await self._tiers.listing(chosen.selector(), chosen.limit)
        return JSONResponse({"entries": [self._describe(*entry) for entry in entries]})

    async def _purge(self, request: Request) -> Response:
        return JSONResponse(
            {"purged": await self._purger.purge((await read_fields(request, _Selection)).selector())}
        )

    async def _pin(self, request: Request) -> Response:
        chosen = await read_fields(request, _Pinning)
        count = await self._tiers.set_pinned(chosen.selector(), chosen.pinned)
        return JSONResponse({"pinned" if chosen.pinned else "unpinned": count})

    async def _warm(self, request: Request) -> Response:
        asked = await read_fields(request, _Warming)
        headers = {name.lower().encode(): value.strip().encode() for name, value in asked.headers.items()}
        warmed = await self._warmer.warm(asked.tenant, asked.url, headers, bytes(asked.body))
        return JSONResponse(warmed._asdict())

    def _describe(self, listed: Listed, in_memory: bool) -> dict[str, object]:
        return {
            "key": listed.key.hex(),
            "tenant": listed.label.tenant,
            "model": listed.label.model,
            "prefix": listed.label.chain.hex(),
            "bytes": listed.size,
            "tokens": int(listed.cost),
            "expires_in": round(listed.expires_at - self._wall()),
            "pinned": listed.pinned,
            "tier": "memory" if in_memory else self._tiers.second_tier,
        }
