"""A question's terms, and how much each kind of term counts."""

import numpy as np
from numpy.typing import NDArray

from warmgate.documents.search.segment import TERM_MASK
from warmgate.documents.search.spelling import Frequencies, mended
from warmgate.documents.search.terms import BREAK, Codes, Vocabulary, pairs_of, tokens_of

_WORD, _WORD_PAIR = 1.0, 0.25
_CHARACTER, _CHARACTER_PAIR = 0.4, 0.6

# Of a longer query, the two ends are read: a question comes before or after what was pasted with it.
_MOST_CHARACTERS = 2000
_MOST_TOKENS = 256


def weighted_terms(query: str, frequencies: Frequencies) -> tuple[Codes, NDArray[np.float64]]:
    """Each term once, in the order of their hashes."""
    if len(query) > _MOST_CHARACTERS:
        query = f"{query[: _MOST_CHARACTERS // 2]}.{query[-_MOST_CHARACTERS // 2 :]}"
    tokens = tokens_of(query)
    if len(tokens) > _MOST_TOKENS:
        tokens = [*tokens[: _MOST_TOKENS // 2], ".", *tokens[-_MOST_TOKENS // 2 :]]
    vocabulary = Vocabulary()
    codes, _ = vocabulary.encode([mended(tokens, vocabulary, frequencies)])
    pairs, firsts = pairs_of(codes)
    is_token, is_character = codes != BREAK, codes % 2 == 1
    weights = np.concatenate(
        (
            np.where(is_character[is_token], _CHARACTER, _WORD),
            np.where(is_character[firsts] | is_character[firsts + 1], _CHARACTER_PAIR, _WORD_PAIR),
        )
    )
    terms, seen_at = np.unique(
        np.concatenate((codes[is_token], pairs)) & np.uint64(TERM_MASK), return_index=True
    )
    return terms, weights[seen_at]
