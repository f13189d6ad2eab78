"""What the tiers make of a pair, had `a` been cached and `b` asked."""

from collections.abc import Callable
from typing import Literal

from warmgate.similar.evaluation.pairs import Pair
from warmgate.similar.evaluation.scores import Outcome
from warmgate.similar.text import Question, TypoIndex
from warmgate.similar.text.rules import Rules


class Matcher:
    def __init__(self, rules: Rules, max_chars: int, fits_embedder: Callable[[str], bool]) -> None:
        self._rules = rules
        self._max_chars = max_chars
        self._fits_embedder = fits_embedder

    def texts_to_embed(self, pair: Pair) -> list[str]:
        """A pair that only `exact` may match is embedded too, to show what plain cosine would do."""
        cached, asked = self._read(pair.a), self._read(pair.b)
        texts = [cached.plain, asked.plain] if cached and asked else [pair.a, pair.b]
        return texts if all(text.strip() and self._fits_embedder(text) for text in texts) else []

    def outcome(self, pair: Pair, cosine: float | None) -> Outcome:
        cached, asked = self._read(pair.a), self._read(pair.b)
        if pair.a == pair.b:
            return Outcome("exact", cosine, True)
        if cached is None or asked is None:
            return Outcome(None, cosine, False)
        is_comparable = cosine is not None and cached.anchor == asked.anchor
        passes = is_comparable and self._rules.objection(cached, asked, cosine or 0.0) is None
        return Outcome(self._text_tier(cached, asked), cosine, passes)

    def _read(self, text: str) -> Question | None:
        return self._rules.read(text) if len(text) <= self._max_chars else None

    def _text_tier(self, cached: Question, asked: Question) -> Literal["normalized", "fuzzy"] | None:
        if cached.normal == asked.normal and self._rules.same(cached, asked):
            return "normalized"
        index = TypoIndex()
        index.add(b"", cached, b"cached")
        is_found = any(index.candidates(b"", asked))
        return "fuzzy" if is_found and self._rules.typo_score(cached, asked) is not None else None
