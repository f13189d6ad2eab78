"""The one door to the rules of all three tiers."""

from collections.abc import Sequence
from typing import Literal

from warmgate.similar.text.casing import Casing
from warmgate.similar.text.courtesy import without_courtesy
from warmgate.similar.text.normalizer import Normalizer
from warmgate.similar.text.question import Objection, Question
from warmgate.similar.text.segmenter import Segmenter
from warmgate.similar.text.tokens import fold
from warmgate.similar.text.typos import Typos
from warmgate.similar.text.verbatim import is_about_wording, needs_exact_match, works_on_text
from warmgate.similar.text.word_lists import WordLists


class Rules:
    """Making one loads dictionaries, so do it off the event loop."""

    def __init__(
        self, synonyms: Sequence[Sequence[str]], tier: Literal["normalized", "fuzzy", "semantic"]
    ) -> None:
        lists = WordLists("writing")
        segmenter = Segmenter()
        self._normalizer = Normalizer(synonyms, segmenter, lists)
        self._casing = Casing(lists)
        self._only_courtesy = lists.words("only courtesy")
        self._typos = Typos(segmenter, lists) if tier != "normalized" else None

    def read(self, text: str) -> Question | None:
        """None where only an exact match is safe."""
        folded = fold(text)
        if needs_exact_match(text, folded):
            return None
        plain = without_courtesy(folded)
        if works_on_text(text, plain):
            return None
        words = self._words(plain)
        normal = self._normalizer.normal(plain, words)
        if normal in self._only_courtesy or not any(map(str.isalnum, normal)):
            return None
        return Question(text, normal, plain, "", self._typos.key(words) if self._typos else 0)

    def same(self, stored: Question, asked: Question) -> bool:
        """The last check on two questions with the same `normal`."""
        return stored.normal == asked.normal and not self._casing.differs(stored.plain, asked.plain)

    def typo_score(self, stored: Question, asked: Question) -> float | None:
        """Between 0 and 1 if the two differ by typos and nothing else."""
        plains = stored.plain, asked.plain
        if self._typos is None or stored.typo_key != asked.typo_key or any(map(is_about_wording, plains)):
            return None
        score = self._typos.score(self._words(stored.plain), self._words(asked.plain), plains)
        return None if score is None or self._casing.differs(*plains) else score

    def objection(self, stored: Question, asked: Question, cosine: float) -> Objection | None:
        return None if self.same(stored, asked) else Objection("words", is_firm=False)

    def _words(self, plain: str) -> list[str]:
        return self._normalizer.words(self._normalizer.units(plain))
