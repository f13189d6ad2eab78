"""Nearest neighbours among int8 vectors, in partitions that never mix. For use from one thread."""

import numpy as np
from usearch.compiled import MetricKind
from usearch.index import search

from warmgate.similar.vector_graph import RenewedGraph, as_array, best_first

MAX_DIMENSIONS = 16384
# A partition is scanned until it outgrows the first size, and again once it has shrunk to the second.
GRAPH_ABOVE = 512
SCANNED_AT = 128


def quantized(float32_le: bytes) -> bytes:
    if not float32_le or len(float32_le) % 4:
        raise ValueError(f"an embedding of {len(float32_le)} bytes is not a list of 32-bit numbers")
    if len(float32_le) > 4 * MAX_DIMENSIONS:
        raise ValueError(f"the embedding has more than {MAX_DIMENSIONS} dimensions")
    values = np.frombuffer(float32_le, "<f4")
    if not np.isfinite(values).all():
        raise ValueError("the embedding holds NaN or infinity")
    peak = np.abs(values).max()
    if peak == 0:
        raise ValueError("the embedding is all zeros")
    return bytes(np.rint(values / peak * 127).astype(np.int8))


def cosine(a: bytes, b: bytes) -> float:
    _check(a, len(b))
    _check(b, len(a))
    # Integers are exact, and keep clear of BLAS and its threads.
    left, right = as_array(a).astype(np.int64), as_array(b).astype(np.int64)
    return float(int(left @ right) / (int(left @ left) * int(right @ right)) ** 0.5)


class VectorIndex:
    def __init__(self) -> None:
        self._partitions: dict[bytes, dict[bytes, bytes] | RenewedGraph] = {}
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, partition: bytes, ident: bytes, vector: bytes) -> None:
        """Add a vector, in place of any that has this ident."""
        held = self._partitions.get(partition)
        _check(vector, len(vector) if held is None else _dimensions(held))
        if held is None:
            held = self._partitions[partition] = {}
        before = len(held)
        held[ident] = vector
        self._size += len(held) - before
        if isinstance(held, dict) and len(held) > GRAPH_ABOVE:
            self._partitions[partition] = RenewedGraph(len(vector), held)

    def remove(self, partition: bytes, ident: bytes) -> None:
        held = self._partitions.get(partition)
        if held is None or ident not in held:
            return
        del held[ident]
        self._size -= 1
        if not held:
            del self._partitions[partition]
        elif isinstance(held, RenewedGraph) and len(held) <= SCANNED_AT:
            self._partitions[partition] = held.vectors()

    def nearest(self, partition: bytes, vector: bytes, count: int) -> list[tuple[bytes, float]]:
        """Up to `count` idents with their cosines, best first."""
        held = self._partitions.get(partition)
        if held is None or count < 1:
            return []
        _check(vector, _dimensions(held))
        count = min(count, len(held))
        if isinstance(held, RenewedGraph):
            return held.nearest(vector, count)
        rows = as_array(b"".join(held.values())).reshape(len(held), -1)
        found = search(rows, as_array(vector), count, MetricKind.Cos, exact=True, threads=1)
        return best_first(found, list(held))


def _dimensions(held: dict[bytes, bytes] | RenewedGraph) -> int:
    return held.dimensions if isinstance(held, RenewedGraph) else len(next(iter(held.values())))


def _check(vector: bytes, dimensions: int) -> None:
    if len(vector) != dimensions:
        raise ValueError(f"a vector of {len(vector)} dimensions cannot be compared with {dimensions}")
    if not vector.lstrip(b"\0"):
        raise ValueError("the vector is empty or all zeros")
