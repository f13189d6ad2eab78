"""Reads a question into what it asks and the terms that it asks about."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache

import msgspec

from warmgate.similar.text.inflection import Inflections
from warmgate.similar.text.numbers import is_number, join_numerals, with_digits
from warmgate.similar.text.phrasebook import Phrasebook
from warmgate.similar.text.segmenter import Segmenter
from warmgate.similar.text.tokens import END, START, capitalized, has_han, is_han, tokenize
from warmgate.similar.text.verbatim import is_about_wording
from warmgate.similar.text.word_lists import WordLists

_BE = frozenset({"is", "are", "am", "was", "were", "be", "been", "being", "get", "got"})
_TENSES = {"was": "past", "were": "past", "did": "past", "had": "past", "will": "future"}
# After these a function word is a noun or a label: a will, vitamin A.
_ARTICLES = frozenset({"a", "an", "the", "my"})
_LABELLED = frozenset({"vitamin", "type", "plan", "hepatitis", "class", "grade", "series", "option", "group"})
_NOUNS_TOO = frozenset({"will", "can", "being", "may", "might", "must"})


class Term(msgspec.Struct, frozen=True, gc=False):
    # An English base form, a number, a symbol, or one Chinese character.
    key: str
    # The word that it is, or is part of.
    word: str
    # What ties it to the term before: a preposition, "and", "'s", "?" for a question word, or nothing.
    link: str


class Meaning(msgspec.Struct, frozen=True, gc=False):
    terms: tuple[Term, ...]
    keys: tuple[str, ...]
    # What kind of answer it wants: how, why, a price, yes or no.
    asks: frozenset[str]
    tenses: frozenset[str]
    names: frozenset[str]
    is_chinese: bool

    def anchor(self) -> str:
        # "One" is as often an article or a pronoun as a number.
        return " ".join(sorted({key for key in self.keys if is_number(key) and key != "1"}))

    def beyond(self, other: "Meaning") -> list[Term]:
        """The terms that the other lacks, or has fewer of."""
        spare = Counter(self.keys) - Counter(other.keys)
        words = {term.word for term in other.terms}
        extra = [term for term in self.terms if term.key in spare]
        return [term for term in extra if term.word not in words] or extra


class MeaningReader:
    def __init__(self, lists: WordLists, segmenter: Segmenter, is_word: Callable[[str], bool]) -> None:
        self._segmenter = segmenter
        self._base = lru_cache(8192)(Inflections(lists, is_word).base)
        self._wording_frames = Phrasebook.of(lists.heads("wording frames"))
        self._frames = Phrasebook.of(lists.heads("phrases") | lists.heads("frames"))
        self._synonyms = lists.heads("synonyms")
        self._fillers = lists.words("fillers")
        self._links = lists.heads("links")
        self._acronyms = lists.words("acronyms that are words") | {"us", "it", "am", "or", "in", "me", "as"}

    def read(self, plain: str, words: list[str]) -> Meaning:
        is_chinese = has_han(plain)
        names = frozenset(capitalized(plain))
        words = [START, *(join_numerals(words) if is_chinese else words), END]
        if is_about_wording(plain):
            terms, asks = self._literal_terms(self._wording_frames.apply(words))
            tenses: set[str] = set()
        else:
            words = self._with_acronyms(words, plain, names)
            words = with_digits(self._frames.apply(words), self._segmenter)
            terms, asks, tenses = self._terms(words)
        keys = tuple(term.key for term in terms)
        return Meaning(tuple(terms), keys, frozenset(asks), frozenset(tenses), names, is_chinese)

    def _with_acronyms(self, words: list[str], plain: str, names: frozenset[str]) -> list[str]:
        """Puts US, IT and the A of "an A" back in capitals, where no list finds them."""
        if plain.isupper() or (names.isdisjoint(self._acronyms) and " A" not in plain):
            return words
        upper = {word.lower() for word in tokenize(plain)[1:] if word.isupper()} & (self._acronyms | {"a"})
        return [word.upper() if word in upper else word for word in words]

    def _literal_terms(self, words: list[str]) -> tuple[list[Term], set[str]]:
        """Where words themselves are asked about, none is a filler and none has a synonym."""
        asks = {word[1:] for word in words if word[0] == "?" and len(word) > 1}
        kept = [word for word in words if word not in (START, END) and not (word[0] == "?" and word[1:])]
        return [Term(key, word, "") for word in kept for key in (word if is_han(word) else [word])], asks

    def _terms(self, words: list[str]) -> tuple[list[Term], set[str], set[str]]:
        terms: list[Term] = []
        asks: set[str] = set()
        tenses: set[str] = set()
        link = previous = ""
        follows_be = False
        for word in words:
            is_noun = (word in _NOUNS_TOO and previous in _ARTICLES) or (word == "a" and previous in _LABELLED)
            previous = word
            if word in (START, END):
                continue
            if word[0] == "?" and len(word) > 1:
                asks.add(word[1:])
                link = link or "?"
            elif word in self._links:
                if link.strip("?'s") and not is_han(word) and link != "and":
                    terms.append(Term(link, link, ""))
                link = self._links[word] if link in ("", "?") or word != "的" else link
            elif word in self._fillers and not is_noun:
                follows_be = follows_be or word in _BE
                if word in _TENSES:
                    tenses.add(_TENSES[word])
            elif is_han(word):
                word = self._synonyms.get(word, word)
                terms += [Term(key, word, "" if at else link) for at, key in enumerate(word)]
                link = ""
            else:
                key, is_past = self._base(word)
                key = self._synonyms.get(word) or self._synonyms.get(key, key)
                if is_past and not follows_be:
                    tenses.add("past")
                # Who was killed is not who killed.
                terms.append(Term(key + "+ed" if is_past and follows_be else key, word, link))
                link = ""
        # A preposition that ends a question is part of its verb: "turn it on".
        if link.isascii() and link.strip("?'s"):
            terms.append(Term(link, link, ""))
        return terms, asks, tenses
