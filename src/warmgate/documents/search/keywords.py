"""The words that a text uses most."""

import re
from collections import Counter

from warmgate.documents.search.terms import STOP_WORDS, folded

_SAMPLED, _SAMPLES = 20_000, 10
_WORD = re.compile(r"[^\W\d_\u2e80-\ud7ff]{3,30}")
# Chinese has no spaces, so its words are guessed: two characters with no particle among them.
_HAN = r"(?![的了是在和与及或也都而被把这那其之为于以有个我你他她它们不就从并但等一年月日])[\u3400-\u9fff]"
_HAN_PAIR = re.compile(rf"(?=({_HAN}{_HAN}))")
_COMMON = STOP_WORDS | frozenset(
    """after all because before between both each http https just many may more most must new not now one
    only other out over same see shall through two under use used using very www""".split()  # noqa: SIM905
)


def keywords_in(text: str, count: int) -> list[str]:
    if len(text) > _SAMPLED:
        starts = range(0, len(text), len(text) // _SAMPLES + 1)
        text = " ".join(text[start : start + _SAMPLED // _SAMPLES] for start in starts)
    text = folded(text)
    uses = Counter(word for word in _WORD.findall(text) if word not in _COMMON)
    if not text.isascii():
        uses.update(_HAN_PAIR.findall(text))
    return [word for word, _ in uses.most_common(count)]
