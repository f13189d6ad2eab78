"""The one door to the rules of all three tiers."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from warmgate.similar.text.casing import Casing
from warmgate.similar.text.courtesy import without_courtesy
from warmgate.similar.text.guards import Guards
from warmgate.similar.text.meaning import Meaning, MeaningReader
from warmgate.similar.text.normalizer import Normalizer
from warmgate.similar.text.question import Objection, Question
from warmgate.similar.text.segmenter import Segmenter
from warmgate.similar.text.spelling import Speller
from warmgate.similar.text.tokens import fold
from warmgate.similar.text.typos import Typos
from warmgate.similar.text.verbatim import (
    is_about_wording,
    keeps_passage,
    needs_exact_match,
    quotes,
    works_on_text,
)
from warmgate.similar.text.word_lists import WordLists

_REMEMBERED_MEANINGS = 1024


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
        self._typos: Typos | None = None
        self._guards: Guards | None = None
        if tier == "normalized":
            return
        speller = Speller(lists)
        self._typos = Typos(speller, segmenter, lists)
        if tier == "semantic":
            lists = WordLists("writing", "english", "chinese")
            self._guards = Guards(lists, segmenter)
            self._reader = MeaningReader(lists, segmenter, speller.is_word)
            self._meaning = lru_cache(_REMEMBERED_MEANINGS)(self._read_meaning)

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
        anchor = self._meaning(plain).anchor() if self._guards else ""
        return Question(text, normal, plain, anchor, self._typos.key(words) if self._typos else 0)

    def same(self, stored: Question, asked: Question) -> bool:
        """The last check on two questions with the same `normal`."""
        return stored.normal == asked.normal and self._written_apart(stored, asked) is None

    def typo_score(self, stored: Question, asked: Question) -> float | None:
        """Between 0 and 1 if the two differ by typos and nothing else."""
        plains = stored.plain, asked.plain
        if self._typos is None or stored.typo_key != asked.typo_key or any(map(is_about_wording, plains)):
            return None
        score = self._typos.score(self._words(stored.plain), self._words(asked.plain), plains)
        return None if score is None or self._written_apart(stored, asked) else score

    def objection(self, stored: Question, asked: Question, cosine: float) -> Objection | None:
        """Why the semantic tier may not serve this pair. The threshold is the caller's to apply."""
        if self._guards is None:
            raise ValueError("Only the rules of the semantic tier have guards")
        if stored.anchor != asked.anchor:
            return Objection("numbers", is_firm=True)
        objection = self._guards.objection(self._meaning(stored.plain), self._meaning(asked.plain), cosine)
        if objection and objection.is_firm:
            return objection
        return self._written_apart(stored, asked) or objection

    def _written_apart(self, stored: Question, asked: Question) -> Objection | None:
        """What every tier refuses, though the words be the same."""
        if self._casing.differs(stored.plain, asked.plain):
            return Objection("case", is_firm=True)
        for one, other in ((stored, asked), (asked, stored)):
            if any(quote.strip(" ,.?!") not in other.plain.lower() for quote in quotes(one.plain)):
                return Objection("quotes", is_firm=True)
            if not keeps_passage(one.plain, other.plain):
                return Objection("quotes", is_firm=True)
        return None

    def _words(self, plain: str) -> list[str]:
        return self._normalizer.words(self._normalizer.units(plain))

    def _read_meaning(self, plain: str) -> Meaning:
        words = self._words(plain)
        if self._typos and not is_about_wording(plain):
            words = self._typos.mended(words, plain)
        return self._reader.read(plain, words)
