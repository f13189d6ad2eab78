"""`/admin/documents`: every tenant's files and vector stores."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from warmgate.api.admin_requests import read_fields
from warmgate.api.documents.objects import deleted_object, file_object, store_object
from warmgate.core.errors import ApiError
from warmgate.documents.library import Library
from warmgate.documents.library.holdings import Holdings

_PASSAGES_SHOWN = 5


class _Listing(Struct, forbid_unknown_fields=True):
    tenant: str
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100


class _Search(Struct, forbid_unknown_fields=True):
    tenant: str
    store: str
    query: Annotated[str, Meta(pattern=r"\S")]


class _Deletion(Struct, forbid_unknown_fields=True):
    tenant: str
    file: str


class DocumentsAdmin:
    def __init__(self, library: Library, wall: Callable[[], float]) -> None:
        self._library, self._wall = library, wall

    def routes(self) -> list[Route]:
        return [
            Route("/admin/documents", self._summary),
            Route("/admin/documents/list", self._list),
            Route("/admin/documents/search", self._search, methods=["POST"]),
            Route("/admin/documents/delete", self._delete, methods=["POST"]),
        ]

    async def _summary(self, request: Request) -> Response:
        tenants = [
            {"tenant": name, "files": len(held.files), "stores": len(held.stores), "bytes": held.disk}
            for name, held in sorted((await self._tenants()).items())
            if held.files or held.stores
        ]
        return JSONResponse({"tenants": tenants})

    async def _list(self, request: Request) -> Response:
        asked = await read_fields(request, _Listing)
        held = await self._holdings(asked.tenant)
        stores = islice(reversed(held.stores.values()), asked.limit)
        files = islice(reversed(held.files.values()), asked.limit)
        now = self._wall()
        return JSONResponse(
            {"stores": [store_object(each, now) for each in stores], "files": list(map(file_object, files))}
        )

    async def _search(self, request: Request) -> Response:
        asked = await read_fields(request, _Search)
        await self._holdings(asked.tenant)
        found = await self._library.search(asked.tenant, [asked.store], asked.query, _PASSAGES_SHOWN)
        return JSONResponse({"passages": msgspec.to_builtins(found.passages)})

    async def _delete(self, request: Request) -> Response:
        asked = await read_fields(request, _Deletion)
        await self._holdings(asked.tenant)
        await (await self._library.services()).files.delete(asked.tenant, asked.file)
        return JSONResponse(deleted_object(asked.file, "file"))

    async def _tenants(self) -> Mapping[str, Holdings]:
        """A look at an unused library must not load it."""
        if not await self._library.is_in_use():
            return {}
        catalog = (await self._library.services()).catalog
        await catalog.refresh_all()
        return catalog.tenants

    async def _holdings(self, tenant: str) -> Holdings:
        if (held := (await self._tenants()).get(tenant)) is None:
            raise ApiError(404, "not_found", f"The tenant `{tenant[:200]}` has no documents.")
        return held
