"""A usearch graph whose memory and recall outlast deletions.

usearch's own removal reuses a node's place. Under churn that loses about one neighbour in twenty, and a graph
never shrinks. So a removed node stays as a waypoint, and once there are many the living are copied to a new
graph, a few with each change.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from usearch.index import BatchMatches, Index, Matches

_LINKS = 32
_BREADTH_OF_ADD = 96
_BREADTH_OF_SEARCH = 128
_MAX_DEAD_PER_LIVING = 0.5
_PLACES_COPIED_PER_CHANGE = 4


def as_array(vector: bytes) -> NDArray[np.int8]:
    return np.frombuffer(vector, np.int8)


def best_first(found: Matches | BatchMatches, idents: Sequence[bytes | None]) -> list[tuple[bytes, float]]:
    return [
        (ident, 1.0 - distance)
        for place, distance in zip(found.keys.tolist(), found.distances.tolist(), strict=True)
        if (ident := idents[place]) is not None
    ]


class _Graph:
    def __init__(self, dimensions: int) -> None:
        self.index = Index(
            ndim=dimensions,
            metric="cos",
            dtype="i8",
            connectivity=_LINKS,
            expansion_add=_BREADTH_OF_ADD,
            expansion_search=_BREADTH_OF_SEARCH,
        )
        self.idents: list[bytes | None] = []
        self.places: dict[bytes, int] = {}

    def add(self, ident: bytes, vector: bytes) -> None:
        place = len(self.idents)
        self.index.add(place, as_array(vector), threads=1)
        self.idents.append(ident)
        self.places[ident] = place

    def discard(self, ident: bytes) -> None:
        place = self.places.pop(ident, None)
        if place is not None:
            self.idents[place] = None

    def vector(self, place: int) -> bytes:
        return np.asarray(self.index.get(place)).tobytes()


class RenewedGraph:
    def __init__(self, dimensions: int, vectors: Mapping[bytes, bytes]) -> None:
        self.dimensions = dimensions
        self._graph = _Graph(dimensions)
        self._successor: _Graph | None = None
        self._copied = 0
        for ident, vector in vectors.items():
            self._graph.add(ident, vector)

    def __len__(self) -> int:
        return len(self._graph.places)

    def __contains__(self, ident: bytes) -> bool:
        return ident in self._graph.places

    def __setitem__(self, ident: bytes, vector: bytes) -> None:
        self._discard(ident)
        self._graph.add(ident, vector)
        self._renew()

    def __delitem__(self, ident: bytes) -> None:
        self._discard(ident)
        self._renew()

    @property
    def nodes(self) -> int:
        """How many vectors take memory: the living, the dead and the copies."""
        return len(self._graph.idents) + (len(self._successor.idents) if self._successor else 0)

    def vectors(self) -> dict[bytes, bytes]:
        return {ident: self._graph.vector(place) for ident, place in self._graph.places.items()}

    def nearest(self, vector: bytes, count: int) -> list[tuple[bytes, float]]:
        graph = self._graph
        asked = max(2 * count, 32)
        while True:
            living = best_first(graph.index.search(as_array(vector), asked, threads=1), graph.idents)
            if len(living) >= count or asked >= len(graph.idents):
                return living[:count]
            asked *= 4

    def _discard(self, ident: bytes) -> None:
        self._graph.discard(ident)
        if self._successor is not None:
            self._successor.discard(ident)

    def _renew(self) -> None:
        graph = self._graph
        if self._successor is None:
            if len(graph.idents) - len(self) <= _MAX_DEAD_PER_LIVING * len(self):
                return
            self._successor, self._copied = _Graph(self.dimensions), 0
        end = min(self._copied + _PLACES_COPIED_PER_CHANGE, len(graph.idents))
        for place in range(self._copied, end):
            if (ident := graph.idents[place]) is not None:
                self._successor.add(ident, graph.vector(place))
        self._copied = end
        if end == len(graph.idents):
            self._graph, self._successor = self._successor, None
