"""The chunks of a view that a filter lets by. A file's attributes come before its light record."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warmgate.documents.library.catalog import Catalog
from warmgate.documents.library.filters import Filter, Scalar, keys_of, matches
from warmgate.documents.library.recent import Recent
from warmgate.documents.library.views import Entry
from warmgate.documents.search import Hit, Section

_OF_SECTIONS = frozenset({"section", "section_keywords"})
_MEMORY_SHARE = 16


class Scope(NamedTuple):
    files: list[int] | None  # None for all
    chunks: dict[int, NDArray[np.bool_]]  # for the files of which only some sections pass

    @property
    def nbytes(self) -> int:
        return 40 * len(self.files or ()) + sum(200 + each.nbytes for each in self.chunks.values())

    def admits(self, hit: Hit) -> bool:
        return hit.file not in self.chunks or bool(self.chunks[hit.file][hit.chunk])

    def best(self, search: Callable[[int], list[Hit]], count: int) -> list[Hit]:
        """An index leaves out only whole files, so it is asked for more until enough are in the sections."""
        depth = count
        while True:
            hits = search(depth)
            admitted = [hit for hit in hits if self.admits(hit)]
            if len(admitted) >= count or len(hits) < depth:
                return admitted
            depth *= 8


class Scopes:
    """Remembers those of recent filters."""

    def __init__(self, catalog: Catalog) -> None:
        self._recent: Recent[Scope] = Recent(catalog, _MEMORY_SHARE)

    async def of(self, entries: Sequence[Entry], order: bytes, chosen: Filter | None) -> Scope:
        if chosen is None:
            return Scope(None, {})
        if (scope := self._recent.get(key := (order, chosen))) is None:
            scope = await asyncio.to_thread(_scope_of, entries, chosen)
            self._recent.put(key, scope, scope.nbytes + 4 * len(repr(chosen)))
        return scope


def _scope_of(entries: Sequence[Entry], chosen: Filter) -> Scope:
    if _OF_SECTIONS.isdisjoint(keys_of(chosen)):
        passing = (matches(chosen, partial(_values, entry, None)) for entry in entries)
        return Scope([position for position, passes in enumerate(passing) if passes], {})
    files, chunks = [], {}
    for position, entry in enumerate(entries):
        mask = np.zeros(entry.outline.chunks, np.bool_)
        for section in entry.outline.sections():
            mask[section.first_chunk : section.end_chunk] = matches(chosen, partial(_values, entry, section))
        if mask.any():
            files.append(position)
            if not mask.all():
                chunks[position] = mask
    return Scope(files, chunks)


def _values(entry: Entry, section: Section | None, key: str) -> Sequence[Scalar]:
    if key in entry.attributes:
        return [entry.attributes[key]]
    match key:
        case "filename":
            return [entry.origin.filename]
        case "title" if entry.outline.title is not None:
            return [entry.outline.title]
        case "keywords":
            return entry.outline.keywords
        case "created_at":
            return [entry.uploaded_at]
        case "section" if section is not None:
            return section.headings
        case "section_keywords" if section is not None:
            return section.keywords
    return ()
