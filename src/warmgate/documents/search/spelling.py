"""Mends a query's word that no chunk has, if a word one slip of the keys away is there."""

from collections.abc import Callable, Sequence
from string import ascii_lowercase

import numpy as np

from warmgate.documents.search.hits import Rows
from warmgate.documents.search.terms import STOP_WORDS, Codes, Vocabulary

# How many chunks have each term.
Frequencies = Callable[[Codes], Rows]

_SHORTEST = 6  # a shorter word is one letter from too many others
_MOST_LETTERS = 20  # tried for one query, since each costs 54 look-ups in every shard


def mended(tokens: Sequence[str], vocabulary: Vocabulary, frequencies: Frequencies) -> list[str]:
    words = [token for token in dict.fromkeys(tokens) if _is_mendable(token)]
    unknown = np.flatnonzero(frequencies(np.array([vocabulary[word] for word in words], np.uint64)) == 0)
    meant, letters = {}, _MOST_LETTERS
    for word in (words[index] for index in unknown):
        if len(word) > letters:
            continue
        letters -= len(word)
        variants = _slips_of(word)
        counts = frequencies(vocabulary.codes_of_words(variants))
        if counts.any():
            meant[word] = variants[counts.argmax()]
    return [meant.get(token, token) for token in tokens]


def _is_mendable(token: str) -> bool:
    return len(token) >= _SHORTEST and token.isascii() and token.isalpha() and token not in STOP_WORDS


def _slips_of(word: str) -> list[str]:
    """A letter is added, dropped or changed, or two are swapped. The first is seldom wrong, and stays."""
    variants = []
    for at in range(1, len(word) + 1):
        head, tail = word[:at], word[at:]
        variants += [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
        variants += [head + letter + rest for rest in (tail, tail[1:]) for letter in ascii_lowercase]
    return variants
