"""`/v1/vector_stores`."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, UnsetType
from starlette.responses import Response

from warmgate.api.documents.calls import Call, Endpoints, json_reply
from warmgate.api.documents.fields import ChunkingStrategy, Fields, FileIds, Metadata, chunking_of
from warmgate.api.documents.objects import deleted_object, store_object
from warmgate.api.documents.paging import Paging, page_reply
from warmgate.documents.library.attachments import Attachment
from warmgate.documents.library.held import Store

_Name = Annotated[str, Meta(max_length=256)]


class _Expiry(Fields):
    anchor: Literal["last_active_at"]
    days: Annotated[int, Meta(ge=1, le=365)]


class _Changes(Fields):
    name: _Name | UnsetType | None = UNSET
    description: Annotated[str, Meta(max_length=2048)] | UnsetType | None = UNSET
    metadata: Metadata | UnsetType | None = UNSET
    expires_after: _Expiry | UnsetType | None = UNSET

    def of_record(self) -> dict[str, Any]:
        days = self.expires_after.days if isinstance(self.expires_after, _Expiry) else self.expires_after
        fields = {
            "name": "" if self.name is None else self.name,
            "description": self.description,
            "metadata": {} if self.metadata is None else self.metadata,
            "idle_days": days,
        }
        return {name: value for name, value in fields.items() if value is not UNSET}


class _NewStore(_Changes):
    name: _Name | UnsetType | None = None
    file_ids: FileIds | None = None
    chunking_strategy: ChunkingStrategy | None = None


def store_endpoints() -> Endpoints:
    return {
        "/v1/vector_stores": {"POST": _create, "GET": _list},
        "/v1/vector_stores/{store}": {"GET": _retrieve, "POST": _update, "DELETE": _delete},
    }


async def _create(call: Call) -> Response:
    given = await call.fields(_NewStore)
    call.services.expect_files()
    chunking = chunking_of(given.chunking_strategy)
    files = [Attachment(file_id, chunking) for file_id in given.file_ids or ()]
    return _reply(call, await call.services.stores.create(call.tenant, files, **given.of_record()))


async def _list(call: Call) -> Response:
    catalog = call.services.catalog
    stores, now = list(catalog.of(call.tenant).stores.values()), catalog.now()
    return await page_reply(
        stores, call.query(Paging), lambda store: store.record.id, lambda store: store_object(store, now)
    )


async def _retrieve(call: Call) -> Response:
    return _reply(call, call.services.catalog.store(call.tenant, call.path("store")))


async def _update(call: Call) -> Response:
    changes = (await call.fields(_Changes)).of_record()
    return _reply(call, await call.services.stores.update(call.tenant, call.path("store"), **changes))


async def _delete(call: Call) -> Response:
    await call.services.stores.delete(call.tenant, call.path("store"))
    return json_reply(deleted_object(call.path("store"), "vector_store.deleted"))


def _reply(call: Call, store: Store) -> Response:
    return json_reply(store_object(store, call.services.catalog.now()))
