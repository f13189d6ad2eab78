"""Finds keywords whatever their case and width.

Both edges of every word of a spaced script are marked, in the text and in the keyword alike. A plain
search for a substring then finds whole words in those scripts, and any run of characters in the others.
"""

import re
import unicodedata
from functools import cached_property

# Thai, Lao, Tibetan, Burmese, Khmer, Chinese and Japanese; and Korean, whose particles join the word.
_UNSPACED = (
    "\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff"
)
# Accents and vowel signs, which `\w` leaves out.
_SIGNS = "\u0300-\u036f\u05b0-\u05bd\u064b-\u065f\u0900-\u0963\u0971-\u0dff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_WORD = re.compile(rf"({_LETTER}+(?:[{_SIGNS}]+{_LETTER}*)*)")
_EDGE = "\t"  # folding leaves none


class Wording:
    """A text or a keyword, ready to be compared."""

    def __init__(self, text: str) -> None:
        self._folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())

    def __contains__(self, keyword: "Wording") -> bool:
        # Marking costs far more than searching, and most texts hold no keyword at all.
        return keyword._folded in self._folded and keyword._marked in self._marked

    @cached_property
    def _marked(self) -> str:
        return _EDGE.join(_WORD.split(self._folded))
