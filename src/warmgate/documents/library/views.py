"""Files as a search sees them. A view never changes, so a reader has all of one revision or of the next."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from blake3 import blake3
from msgspec import Struct, json
from msgspec.structs import replace

from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.held import Store
from warmgate.documents.library.names import PartNames
from warmgate.documents.library.parts import Origin, Parts
from warmgate.documents.library.results import Passage
from warmgate.documents.library.sources import Sources
from warmgate.documents.library.store_views import StoreViews
from warmgate.documents.library.vectors import Vectors
from warmgate.documents.packed import Outline
from warmgate.documents.search import Corpus, DenseCorpus, Matrix
from warmgate.stores.documents.records import Attributes, Chunking, FileRecord, MemberRecord


class Entry(Struct, frozen=True, gc=False):
    origin: Origin  # without its data
    outline: Outline
    mark: bytes  # of all that a search can see of it
    member: MemberRecord | None = None
    uploaded_at: int = 0
    matrix: Matrix | None = None

    @property
    def attributes(self) -> Attributes:
        return {} if self.member is None else self.member.attributes

    def own(self, passage: Passage, score: float) -> Passage:
        """The passage as one of this file's."""
        _, content, filename, file_id, *_ = self.origin
        return replace(
            passage,
            file_id=file_id,
            filename=filename,
            attributes=self.attributes,
            score=score,
            content=content,
        )


class View(NamedTuple):
    entries: list[Entry]  # in the corpus's order
    corpus: Corpus
    dense: DenseCorpus | None
    revision: bytes
    order: bytes  # unlike the revision, it depends on the order of the entries
    nbytes: int
    version: int = -1
    space: str = ""


class Views(StoreViews[View]):
    """A store's index and vectors are loaded by its first search, and after that only what has changed."""

    def __init__(
        self, catalog: Catalog, names: PartNames, parts: Parts, vectors: Vectors, sources: Sources
    ) -> None:
        super().__init__(catalog)
        self._names, self._parts = names, parts
        self._vectors, self._sources = vectors, sources

    async def of_origin(self, origin: Origin) -> View:
        key = origin._replace(data=None)
        return self._recent.get(key) or await self._work.result(key, lambda: self._alone(origin, key))

    async def _alone(self, origin: Origin, key: Origin) -> View:
        with self._sources.reading(origin):
            index = await self._parts.index(origin, Chunking(), keeps=origin.data is not None)
        entry = Entry(key, index.outline, _hashed(key, self._names.index(origin.filename, Chunking())))
        view = await asyncio.to_thread(lambda: _view([entry], Corpus([index.segment])))
        self._recent.put(key, view, view.nbytes, key.tenant, [key.file_id] if key.file_id else [])
        return view

    async def _renew(self, tenant: str, store: Store) -> View:
        version, space, old = store.version, self._catalog.settings.space, self._recent.get(store.record.id)
        files, members = dict(self._catalog.of(tenant).files), dict(store.members)
        kept, removed, added = await asyncio.to_thread(_compare, old.entries if old else [], members)
        entries, segments = [], []
        for entry in kept:
            member = members[entry.origin.file_id or ""]
            if member is not entry.member or (old and old.space != space):
                entry = await self._entry(tenant, files[member.file_id], member, entry.outline, space)
            entries.append(entry)
        for member in added:
            file = files[member.file_id]
            index = await self._parts.index(Origin.of(tenant, file), member.chunking)
            entries.append(await self._entry(tenant, file, member, index.outline, space))
            segments.append(index.segment)

        def built() -> View:
            corpus = Corpus(segments) if old is None else old.corpus
            if old is not None and (removed or segments):
                corpus = corpus.with_changes(removed, segments)
            return _view(entries, corpus)._replace(version=version, space=space)

        view = await asyncio.to_thread(built)
        self._recent.put(store.record.id, view, view.nbytes, tenant, [store.record.id])
        return view

    async def _entry(
        self, tenant: str, file: FileRecord, member: MemberRecord, outline: Outline, space: str
    ) -> Entry:
        await asyncio.sleep(0)
        mark = mark_of(member, self._names.index(file.filename, member.chunking), space)
        matrix = await self._vectors.matrix(tenant, outline)
        return Entry(Origin.of(tenant, file), outline, mark, member, file.created_at, matrix)


def _compare(
    entries: Sequence[Entry], members: dict[str, MemberRecord]
) -> tuple[list[Entry], list[int], list[MemberRecord]]:
    """The entries that stay, the positions of those that go, and the members that are new."""
    searchable = {file_id: each for file_id, each in members.items() if each.status == "completed"}
    kept, removed = [], []
    for position, entry in enumerate(entries):
        assert entry.member is not None
        member = searchable.get(entry.member.file_id)
        if member is not None and member.chunking == entry.member.chunking:
            kept.append(entry)
            del searchable[member.file_id]
        else:
            removed.append(position)
    return kept, removed, list(searchable.values())


def _view(entries: list[Entry], corpus: Corpus) -> View:
    widths = (entry.matrix.rows.shape[1] for entry in reversed(entries) if entry.matrix is not None)
    dense = None
    if width := next(widths, 0):
        matrices = (entry.matrix for entry in entries)
        dense = DenseCorpus([each if each and each.rows.shape[1] == width else None for each in matrices])
    size = corpus.nbytes + (2 * dense.nbytes if dense else 0) + sum(entry.outline.nbytes for entry in entries)
    return View(entries, corpus, dense, *revision_and_order(entries), size)


def mark_of(member: MemberRecord, index: str, space: str) -> bytes:
    return _hashed(member.file_id, index, member.attributes, member.embedded_in, space)


def revision_and_order(entries: Sequence[Entry]) -> tuple[bytes, bytes]:
    marks = [entry.mark for entry in entries]
    return blake3(b"".join(sorted(marks))).digest(16), blake3(b"".join(marks)).digest(16)


def _hashed(*parts: object) -> bytes:
    return blake3(json.encode(parts)).digest(16)
