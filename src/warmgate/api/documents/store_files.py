"""The files of a vector store, alone and in batches."""

import codecs
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta
from starlette.responses import Response, StreamingResponse

from warmgate.api.documents.calls import Call, Endpoints, json_reply
from warmgate.api.documents.fields import (
    MAX_BATCH_FILES,
    ChunkingStrategy,
    Fields,
    FileIds,
    GivenAttributes,
    chunking_of,
)
from warmgate.api.documents.objects import Json, batch_object, deleted_object, member_object
from warmgate.api.documents.paging import Paging, page_reply
from warmgate.documents.library.attachments import Attachment
from warmgate.documents.library.held import Store
from warmgate.documents.library.refusals import invalid, not_found
from warmgate.documents.library.slices import slices_of
from warmgate.stores.documents.records import BatchRecord, MemberRecord, MemberStatus


class _NewFile(Fields):
    file_id: str
    attributes: GivenAttributes | None = None
    chunking_strategy: ChunkingStrategy | None = None
    replaces: str | None = None

    def attachment(self) -> Attachment:
        return Attachment(self.file_id, chunking_of(self.chunking_strategy), self.attributes, self.replaces)


class _NewBatch(Fields):
    file_ids: FileIds | None = None
    files: Annotated[list[_NewFile], Meta(max_length=MAX_BATCH_FILES)] | None = None
    attributes: GivenAttributes | None = None
    chunking_strategy: ChunkingStrategy | None = None


class _Changes(Fields):
    attributes: GivenAttributes | None


class _Listing(Paging):
    filter: MemberStatus | None = None


def store_file_endpoints() -> Endpoints:
    store = "/v1/vector_stores/{store}"
    return {
        store + "/files": {"POST": _create, "GET": _list},
        store + "/files/{file}": {"GET": _retrieve, "POST": _update, "DELETE": _delete},
        store + "/files/{file}/content": {"GET": _content},
        store + "/file_batches": {"POST": _create_batch},
        store + "/file_batches/{batch}": {"GET": _retrieve_batch},
        store + "/file_batches/{batch}/cancel": {"POST": _cancel_batch},
        store + "/file_batches/{batch}/files": {"GET": _list_batch},
    }


async def _create(call: Call) -> Response:
    attachment = (await call.fields(_NewFile)).attachment()
    return json_reply(_shown(call, await call.services.stores.attach(*_place(call), attachment)))


async def _list(call: Call, batch: BatchRecord | None = None) -> Response:
    listing, store = call.query(_Listing), call.services.catalog.store(*_place(call))
    members = list(store.members.values())
    if batch is not None:
        members = [each for each in members if each.batch_id == batch.id]
    if listing.filter is not None:
        members = [each for each in members if each.status == listing.filter]
    return await page_reply(
        members, listing, lambda member: member.position, partial(_shown, call), partial(_position, store)
    )


async def _retrieve(call: Call) -> Response:
    return json_reply(_shown(call, call.services.stores.member(*_place(call), call.path("file"))))


async def _update(call: Call) -> Response:
    attributes = (await call.fields(_Changes)).attributes or {}
    member = await call.services.stores.set_attributes(*_place(call), call.path("file"), attributes)
    return json_reply(_shown(call, member))


async def _delete(call: Call) -> Response:
    await call.services.stores.detach(*_place(call), call.path("file"))
    return json_reply(deleted_object(call.path("file"), "vector_store.file.deleted"))


async def _content(call: Call) -> Response:
    member = call.services.stores.member(*_place(call), call.path("file"))
    text = await call.services.sources.utf8(call.tenant, member.file_id)
    return StreamingResponse(_content_page(text), media_type="application/json")


async def _content_page(text: memoryview) -> AsyncIterator[bytes]:
    yield b'{"object":"vector_store.file_content.page","has_more":false,"next_page":null,'
    yield b'"data":[{"type":"text","text":"'
    decoder = codecs.getincrementaldecoder("utf-8")()
    async for piece in slices_of(text):
        yield msgspec.json.encode(decoder.decode(piece))[1:-1]
    yield b'"}]}'


async def _create_batch(call: Call) -> Response:
    given = await call.fields(_NewBatch)
    if bool(given.file_ids) == bool(given.files):
        raise invalid("file_ids", "A batch needs either `file_ids` or `files`.")
    chunking = chunking_of(given.chunking_strategy)
    files = [each.attachment() for each in given.files or ()]
    files += [Attachment(file_id, chunking, given.attributes) for file_id in given.file_ids or ()]
    return _batch_reply(call, await call.services.stores.attach_batch(*_place(call), files))


async def _retrieve_batch(call: Call) -> Response:
    return _batch_reply(call, call.services.stores.batch(*_place(call), call.path("batch")))


async def _cancel_batch(call: Call) -> Response:
    return _batch_reply(call, await call.services.stores.cancel_batch(*_place(call), call.path("batch")))


async def _list_batch(call: Call) -> Response:
    return await _list(call, call.services.stores.batch(*_place(call), call.path("batch")))


def _place(call: Call) -> tuple[str, str]:
    return call.tenant, call.path("store")


def _shown(call: Call, member: MemberRecord) -> Json:
    file = call.services.catalog.of(call.tenant).files[member.file_id]
    return member_object(member, file, call.library.space)


def _batch_reply(call: Call, batch: BatchRecord) -> Response:
    return json_reply(batch_object(batch, call.services.catalog.store(*_place(call))))


def _position(store: Store, file_id: str) -> str:
    if (member := store.members.get(file_id)) is not None:
        return member.position
    if file_id not in store.departed:
        raise not_found("cursor", file_id)
    return store.departed[file_id]
