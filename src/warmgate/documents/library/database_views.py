"""What a process keeps of a store whose index is in PostgreSQL: light records, and chunks' lengths.

Postings, vectors and text stay in the database. A file that it lacks is put there from its stored index.
"""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, msgpack

from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.held import Store
from warmgate.documents.library.names import PartNames
from warmgate.documents.library.parts import Origin, Parts
from warmgate.documents.library.refusals import storage_failures
from warmgate.documents.library.store_index import passage_at
from warmgate.documents.library.store_views import StoreViews
from warmgate.documents.library.views import Entry, mark_of, revision_and_order
from warmgate.documents.packed import Index, Outline
from warmgate.documents.search.bm25 import Bm25
from warmgate.documents.search.runs import runs_of
from warmgate.documents.search.segment import read_segment
from warmgate.documents.structure import DocumentError
from warmgate.stores.documents.records import FileRecord, MemberRecord
from warmgate.stores.documents.storage import Part
from warmgate.stores.postgres.documents.search_tables import SearchTables

_FOUND_AT_ONCE = 500


class Summary(Struct, gc=False):
    outline: Outline  # without its places
    lengths: bytes
    continues: bytes


_Listed = Mapping[Part, tuple[int, Summary]]  # with each one's id in the database


class DatabaseView(NamedTuple):
    entries: list[Entry]
    indexes: list[int]  # the id of each entry's
    listed: _Listed
    bm25: Bm25
    revision: bytes
    order: bytes
    nbytes: int
    has_vectors: bool = False
    version: int = -1
    space: str = ""


class DatabaseViews(StoreViews[DatabaseView]):
    def __init__(self, catalog: Catalog, names: PartNames, parts: Parts, tables: SearchTables) -> None:
        super().__init__(catalog)
        self._names, self._parts, self._tables = names, parts, tables

    def forget(self, tenant: str, store: Store, indexes: set[int]) -> None:
        """They were found to be deleted."""
        if (view := self._recent.get(store.record.id)) is not None and not indexes.isdisjoint(view.indexes):
            listed = {part: each for part, each in view.listed.items() if each[0] not in indexes}
            view = view._replace(listed=listed, version=-1)
            self._recent.put(store.record.id, view, view.nbytes, tenant, [store.record.id])

    async def add(self, origin: Origin, name: str, index: Index) -> None:
        parsed, segment, outline = (
            await self._parts.parsed(origin),
            read_segment(index.segment),
            index.outline,
        )
        summary = Summary(outline.without_places(), segment.lengths.tobytes(), segment.continues.tobytes())
        chunks = (
            (chunk, outline.key(chunk), msgpack.encode(passage_at(outline.place(chunk), parsed)))
            for chunk in range(outline.chunks)
        )
        with storage_failures():
            runs = runs_of(segment.postings, origin.tenant)
            await self._tables.add(origin.part(name), msgpack.encode(summary), chunks, runs)

    async def _renew(self, tenant: str, store: Store) -> DatabaseView:
        settings, files = self._catalog.settings, dict(self._catalog.of(tenant).files)
        version, space, embedding = store.version, settings.space, settings.embedding
        members = [each for each in store.members.values() if each.status == "completed"]
        held = await asyncio.to_thread(
            lambda: [self._held(tenant, files[each.file_id], each) for each in members]
        )
        old = self._recent.get(store.record.id)
        listed = await self._listed(held, old.listed if old else {})
        view = await asyncio.to_thread(_view, held, listed, space)
        with storage_failures():
            has_vectors = embedding is not None and await self._tables.have_vectors(
                view.indexes, embedding.space
            )
        view = view._replace(has_vectors=has_vectors, version=version, space=space)
        self._recent.put(store.record.id, view, view.nbytes, tenant, [store.record.id])
        return view

    def _held(self, tenant: str, file: FileRecord, member: MemberRecord) -> "_Held":
        return _Held(
            Part(tenant, file.content, self._names.index(file.filename, member.chunking)), file, member
        )

    async def _listed(self, held: Sequence["_Held"], known: _Listed) -> _Listed:
        listed = {each.part: known[each.part] for each in held if each.part in known}
        unknown = list({each.part for each in held} - listed.keys())
        for start in range(0, len(unknown), _FOUND_AT_ONCE):
            listed |= await self._find(unknown[start : start + _FOUND_AT_ONCE])
        for part, file, member in held:
            if part not in listed:
                origin = Origin.of(part.tenant, file)
                await self.add(origin, part.name, await self._parts.index(origin, member.chunking))
                listed |= await self._find([part])
            if part not in listed:
                raise DocumentError("server_error", "A file was deleted while it was being indexed.")
        return listed

    async def _find(self, parts: Sequence[Part]) -> _Listed:
        with storage_failures():
            found = await self._tables.find(parts)
        return {part: (index, msgpack.decode(data, type=Summary)) for part, (index, data) in found.items()}


class _Held(NamedTuple):
    part: Part
    file: FileRecord
    member: MemberRecord


def _view(held: Sequence[_Held], listed: _Listed, space: str) -> DatabaseView:
    summaries = [listed[each.part][1] for each in held]
    entries = [
        Entry(
            Origin.of(part.tenant, file),
            summary.outline,
            mark_of(member, part.name, space),
            member,
            file.created_at,
        )
        for (part, file, member), summary in zip(held, summaries, strict=True)
    ]
    lengths = np.frombuffer(b"".join(each.lengths for each in summaries), "<u2").astype(np.float32)
    continues = np.frombuffer(b"".join(each.continues for each in summaries), np.uint8).astype(np.float32)
    bm25 = Bm25([each.outline.chunks for each in summaries], lengths, continues)
    size = 11 * len(lengths) + sum(each.outline.nbytes for each in summaries)
    indexes = [listed[each.part][0] for each in held]
    return DatabaseView(entries, indexes, listed, bm25, *revision_and_order(entries), size)
