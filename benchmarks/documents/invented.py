"""Seeded documents whose words are as unevenly used as a language's (Zipf's law)."""

from itertools import pairwise
from string import ascii_lowercase

import numpy as np

from warmgate.documents.search.terms import STOP_WORDS
from warmgate.documents.structure import Block, Document

_WORDS = 200_000
_CHARACTERS = 5000


class Writer:
    def __init__(self, language: str, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        if language == "zh":
            letters = [chr(0x4E00 + each) for each in range(_CHARACTERS)]
            words = self._spelled(letters, _zipf(_CHARACTERS), self._random.integers(1, 4, _WORDS))
            self._space, self._stop = "", "。"
        else:
            words = self._spelled(list(ascii_lowercase), _zipf(26), self._random.integers(4, 11, _WORDS))
            words[:50] = sorted(STOP_WORDS)[:50]
            self._space, self._stop = " ", ". "
        self._words = np.array(words, object)
        self._shares = _zipf(_WORDS)

    def _spelled(self, letters: list[str], shares: np.ndarray, lengths: np.ndarray) -> list[str]:
        run = "".join(np.array(letters, object)[shares.searchsorted(self._random.random(lengths.sum()))])
        return [run[start:end] for start, end in pairwise((0, *lengths.cumsum().tolist()))]

    def phrase(self, words: int) -> str:
        return self._space.join(self._words[self._shares.searchsorted(self._random.random(words))])

    def paragraph(self) -> str:
        lengths = self._random.integers(6, 30, self._random.integers(1, 12))
        return "".join(self.phrase(length).capitalize() + self._stop for length in lengths).rstrip()

    def document(self, characters: int) -> Document:
        texts, blocks, start = [], [], 0
        while start < characters:
            is_heading = self._random.random() < 0.1
            texts.append(text := f"## {self.phrase(3)}" if is_heading else self.paragraph())
            blocks.append(
                Block("heading" if is_heading else "paragraph", start, start + len(text), 2 * is_heading)
            )
            start += len(text) + 2
        return Document("\n\n".join(texts), blocks)


def _zipf(count: int) -> np.ndarray:
    """Cumulative shares."""
    sums = np.cumsum(1 / np.arange(1, count + 1))
    return sums / sums[-1]
