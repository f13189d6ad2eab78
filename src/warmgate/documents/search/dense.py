"""An exact scan of int8 vectors. Nothing is loaded until the caller makes a `DenseCorpus`."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numkong
import numpy as np
from numpy.typing import ArrayLike, NDArray

from warmgate.documents.search.hits import Hit, Layout, Scores, best_rows

_BLOCK_ROWS = 4096


class Matrix(NamedTuple):
    """One file's vectors. The row of a chunk that has none yet is zeros."""

    rows: NDArray[np.int8]
    inverse_lengths: Scores  # 0 for such a row

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.inverse_lengths.nbytes


def quantized(vector: ArrayLike) -> bytes:
    """Scaled to the full range of int8."""
    values = np.asarray(vector, np.float32)
    scale = 127 / max(float(np.abs(values).max()), 1e-12)
    return bytes(np.rint(values * scale).astype(np.int8))


def matrix_of(vectors: Sequence[bytes | None], dimensions: int) -> Matrix:
    """`vectors` has an item for each chunk. One of another length is a ValueError."""
    rows = np.empty((len(vectors), dimensions), np.int8)
    lengths = np.empty(len(vectors), np.float32)
    blank = bytes(dimensions)
    for first in range(0, len(vectors), 1024):  # in slices, between which numpy lets go of the GIL
        batch = [vector or blank for vector in vectors[first : first + 1024]]
        if other := set(map(len, batch)) - {dimensions}:
            raise ValueError(f"A vector has {min(other)} dimensions, not {dimensions}.")
        block = np.frombuffer(b"".join(batch), np.int8).reshape(-1, dimensions)
        rows[first : first + len(batch)] = block
        lengths[first : first + len(batch)] = np.linalg.norm(block.astype(np.float32), axis=1)
    return Matrix(rows, np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0))


class DenseCorpus:
    """Never changes. Files have the positions that they have in the `Corpus`, and None has no vectors."""

    def __init__(self, matrices: Sequence[Matrix | None]) -> None:
        self._layout = Layout([0 if matrix is None else len(matrix.rows) for matrix in matrices])
        present = [matrix for matrix in matrices if matrix is not None and len(matrix.rows)]
        self._blocks = list(_blocks_of(present))
        self._inverse_lengths = np.concatenate(
            [np.empty(0, np.float32), *(block.inverse_lengths for block in self._blocks)]
        )
        self.nbytes = sum(block.nbytes for block in self._blocks) + self._inverse_lengths.nbytes

    def search(
        self, vector: bytes, count: int, allowed: Collection[int] | None = None, also: Iterable[Hit] = ()
    ) -> list[Hit]:
        """The nearest by cosine, and then those of `also` that have vectors, however far they are."""
        query = np.frombuffer(vector, np.int8)
        if not self._blocks or not query.any():
            return []
        cosines = self._products(query) * self._inverse_lengths
        cosines /= np.linalg.norm(query.astype(np.float32))
        if allowed is not None:
            cosines *= self._layout.mask(allowed)
        nearest = best_rows(cosines, count)
        starts, counts = self._layout.starts, self._layout.counts
        asked = np.array([starts[file] + chunk for file, chunk, _ in also if chunk < counts[file]], np.int64)
        asked = asked[(self._inverse_lengths[asked] > 0) & ~np.isin(asked, nearest, kind="sort")]
        rows = np.concatenate((nearest, asked))
        return self._layout.hits(rows, cosines[rows].clip(0, 1))

    def _products(self, query: NDArray[np.int8]) -> Scores:
        products = np.empty((self._layout.rows, 1), np.float32)
        first = 0
        for rows, _ in self._blocks:
            if rows.shape[1] != len(query):
                raise ValueError(f"The query's vector has {len(query)} dimensions, not {rows.shape[1]}.")
            numkong.cdist(rows, query[None], "dot", out=products[first : (first := first + len(rows))])
        return products[:, 0]


def _blocks_of(matrices: Iterable[Matrix]) -> Iterator[Matrix]:
    """Small files are copied together, because a call for each would cost more than the scan."""
    group: list[Matrix] = []
    rows = 0
    for matrix in matrices:
        rows += len(matrix.rows)
        if group and rows > _BLOCK_ROWS:
            yield _joined(group)
            group, rows = [], len(matrix.rows)
        group.append(matrix)
    if group:
        yield _joined(group)


def _joined(group: Sequence[Matrix]) -> Matrix:
    if len(group) == 1:
        return group[0]
    return Matrix(*(np.concatenate(arrays) for arrays in zip(*group, strict=True)))
