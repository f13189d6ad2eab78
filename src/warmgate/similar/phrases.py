"""A few phrases and their quantized vectors, all of which are compared at once."""

from collections.abc import Mapping

import numpy as np


class Phrases:
    def __init__(self) -> None:
        self._vectors: dict[str, bytes] = {}
        self._rows = np.zeros((0, 0), np.float32)

    def __len__(self) -> int:
        return len(self._vectors)

    def __contains__(self, text: str) -> bool:
        return text in self._vectors

    def add(self, vectors: Mapping[str, bytes]) -> None:
        """Those of another length than the last are dropped."""
        if vectors:
            length = len([*vectors.values()][-1])
            self._vectors = {
                text: each for text, each in (self._vectors | dict(vectors)).items() if len(each) == length
            }
            self._rows = _unit_rows(b"".join(self._vectors.values()), length)

    def cosines(self, vector: bytes) -> dict[str, float]:
        if self._rows.shape[1] != len(vector):
            return {}
        # A matrix product would wake the threads of the BLAS library, which then spin.
        cosines = np.einsum("ij,j->i", self._rows, _unit_rows(vector, len(vector))[0])
        return dict(zip(self._vectors, cosines.tolist(), strict=True))


def _unit_rows(packed: bytes, length: int) -> "np.ndarray[tuple[int, int], np.dtype[np.float32]]":
    rows = np.frombuffer(packed, np.int8).reshape(-1, length).astype(np.float32)
    rows /= np.sqrt(np.square(rows).sum(axis=1, keepdims=True))
    return rows
