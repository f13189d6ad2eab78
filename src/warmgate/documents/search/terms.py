"""A text's terms: its tokens, and each pair of neighbours.

A token is a word's stem, or one character of a script with no spaces. So pairs are bigrams in Chinese and
phrases in English. A term is known only by its hash.
"""

import re
import unicodedata
from collections.abc import Iterable
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from Stemmer import Stemmer  # type: ignore[import-not-found]
from xxhash import xxh3_64_intdigest

from warmgate.documents.search.scripts import UNSPACED

Codes = NDArray[np.uint64]

STOP_WORDS = frozenset(
    """a about also am an and any are as at be been being but by can could did do does for from had has have
    he her his how i if in into is it its me my of on or our s she should so some such t than that the their
    them then there these they this those to was we were what when where which while who whom whose why will
    with would you your""".split()  # noqa: SIM905
)

# Vowel signs of the Indic scripts are not letters to `re`.
_TOKEN = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff]){{1,64}}|[.,;:!?。、]")
_ASCII_TOKEN = re.compile(r"[a-z0-9]{1,64}|[.,;:!?]")
_UNSPACED = re.compile(f"[{UNSPACED}]")
# Accents, Hebrew and Arabic vowel points, soft hyphens and joiners.
_IGNORED = re.compile("[\u0300-\u036f\u05b0-\u05bd\u064b-\u0652\u00ad\u200b-\u200d\u2060\ufeff]")
_STOPS = frozenset(".,;:!?。、")

BREAK, _SKIPPED = 0, 2  # the codes of punctuation, which no pair spans, and of a stop word, which one does
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _IGNORED.sub("", unicodedata.normalize("NFKD", text).casefold()))


def tokens_of(text: str) -> list[str]:
    text = folded(text)
    return (_ASCII_TOKEN if text.isascii() else _TOKEN).findall(text)


class Vocabulary(dict[str, int]):
    """Each token's code, worked out on first sight. It is odd for a character of an unspaced script."""

    def __init__(self) -> None:
        super().__init__(dict.fromkeys(_STOPS, BREAK) | dict.fromkeys(STOP_WORDS, _SKIPPED))
        self._stemmer = Stemmer("english", 0)

    def __missing__(self, token: str) -> int:
        code = xxh3_64_intdigest(self._stemmer.stemWord(token).encode()) & ~1 | bool(_UNSPACED.match(token))
        self[token] = code
        return code

    def codes_of_words(self, words: list[str]) -> Codes:
        """Quicker for many words of a spaced script that will not be seen again."""
        hashes = map(xxh3_64_intdigest, map(str.encode, self._stemmer.stemWords(words)))
        return np.fromiter(hashes, np.uint64, len(words)) & ~np.uint64(1)

    def encode(self, texts: Iterable[list[str]]) -> tuple[Codes, NDArray[np.int64]]:
        """The codes of all the tokens, and which text each came from. A BREAK follows each text."""
        coded = [[*map(self.__getitem__, tokens), BREAK] for tokens in texts]
        codes = np.fromiter(chain.from_iterable(coded), np.uint64)
        owners = np.repeat(np.arange(len(coded)), [len(row) for row in coded])
        kept = codes != _SKIPPED
        return codes[kept], owners[kept]


def pairs_of(codes: Codes) -> tuple[Codes, NDArray[np.int64]]:
    """The code of each pair, and the index of its first token."""
    firsts = np.flatnonzero((codes[:-1] != BREAK) & (codes[1:] != BREAK))
    return (codes[firsts] * _MIXER + codes[firsts + 1]) * _MIXER, firsts
