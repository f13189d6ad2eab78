"""Reads a question into what it asks and the terms that it asks about."""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

import msgspec

from warmgate.similar.text.inflection import Inflections
from warmgate.similar.text.numbers import is_number, join_numerals, with_digits
from warmgate.similar.text.phrasebook import Phrasebook
from warmgate.similar.text.segmenter import Segmenter
from warmgate.similar.text.tokens import END, START, capitalized, has_han, is_han, tokenize
from warmgate.similar.text.verbatim import is_about_wording
from warmgate.similar.text.word_lists import WordLists

_BE = frozenset({"is", "are", "am", "was", "were", "be", "been", "being", "get", "got"})
_TENSES = {"was": "past", "were": "past", "did": "past", "will": "future", "了": "past", "会": "future"}
_DO = frozenset({"do", "does", "did"})
_HAVE = frozenset({"have", "has", "had"})
_AFTER_AUXILIARY = frozenset({"been", "ever", "you", "i", "we", "not", "never", "had", "done"})
_TOPIC_MAY_PRECEDE = frozenset({"?how", "?where", "?when", "?what"})
# After these a function word is a noun or a label: a will, vitamin A.
_ARTICLES = frozenset({"a", "an", "the", "my"})
_LABELLED = frozenset({"vitamin", "type", "plan", "hepatitis", "class", "grade", "series", "option", "group"})
_NOUNS_TOO = frozenset({"will", "being"})
_SPLIT_FRAMES = {
    ("?amount", "cost"): ["?price"],
    ("?amount", "weigh"): ["?weight"],
    ("?what", "cost"): ["?price"],
    ("?what", "do"): ["?what", "function", "of"],
    ("?length", "live"): ["?what", "lifespan", "of"],
}
_ANYONE = "subject:you"
SUPERLATIVE = re.compile(r"best|worst|most|least|favou?rite|\w{3,}(?<!inter)(?<!requ)(?<!cont)(?<!prot)est")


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
    # Things that may go unsaid, but not be said two ways: "amount:one" and "amount:several".
    hints: frozenset[str]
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
        self._wording_frames = Phrasebook.of(lists.groups("wording frames"))
        self._frames = Phrasebook.of(lists.groups("phrases") + lists.groups("frames"))
        self._synonyms = lists.heads("synonyms")
        self._fillers = lists.words("fillers")
        self._personal = lists.words("personal verbs")
        self._links = lists.heads("links")
        self._acronyms = lists.words("acronyms that are words") | {"us", "it", "am", "or", "in", "me", "as"}

    def read(self, plain: str, words: list[str]) -> Meaning:
        is_chinese = has_han(plain)
        names = frozenset(capitalized(plain))
        words = [START, *(join_numerals(words) if is_chinese else words), END]
        hints: frozenset[str] = frozenset()
        if is_about_wording(plain):
            terms, asks = self._literal_terms(self._wording_frames.apply(words))
            tenses: set[str] = set()
        else:
            words = self._with_acronyms(words, plain, names)
            words = with_digits(self._frames.apply(words), self._segmenter)
            words = words if is_chinese else _with_both_sides(_with_split_frame(words))
            hints = frozenset(word[1:] for word in words if _is_hint(word))
            words = [word for word in words if not _is_hint(word)]
            terms, asks, tenses = self._terms(_without_closing_why(words))
            if _ANYONE in hints:
                # "How can you help me" is not "how can I help you".
                asks |= {"you"} if "i" in words else set()
                terms = self._about_anyone(terms, words)
            if not is_chinese and _is_timeless(words, asks):
                tenses = set()
            hints |= {f"mood:{ask}" for ask in asks & {"can", "should"}}
            asks = _settled(asks, terms, is_chinese)
        keys = tuple(term.key for term in terms)
        return Meaning(tuple(terms), keys, frozenset(asks), frozenset(tenses), hints, names, is_chinese)

    def _about_anyone(self, terms: list[Term], words: list[str]) -> list[Term]:
        """The you of "How do you tie your shoes?" is anyone. That of "How do you know my name?" is not."""
        keys = [term.key for term in terms if term.key != "can"]
        is_personal = bool(keys) and keys[0] in self._personal and {"if", "?when"}.isdisjoint(words)
        if len(keys) < 2 or is_personal or "i" in keys:
            return [Term("you", "you", ""), *terms]
        return [Term("i", "i", term.link) if term.key == "you" else term for term in terms]

    def _with_acronyms(self, words: list[str], plain: str, names: frozenset[str]) -> list[str]:
        """Puts US, IT and the A of "an A" back in capitals, where no list finds them."""
        if plain.isupper() or (names.isdisjoint(self._acronyms) and " A" not in plain):
            return words
        upper = {word.lower() for word in tokenize(plain)[1:] if word.isupper()} & (self._acronyms | {"a"})
        return [word.upper() if word in upper else word for word in words]

    def _literal_terms(self, words: list[str]) -> tuple[list[Term], set[str]]:
        """Where words themselves are asked about, none is a filler and none has a synonym."""
        asks = {word[1:] for word in words if _is_ask(word)}
        kept = [word for word in words if word not in (START, END) and not _is_ask(word)]
        return [Term(key, word, "") for word in kept for key in (word if is_han(word) else [word])], asks

    def _terms(self, words: list[str]) -> tuple[list[Term], set[str], set[str]]:
        terms: list[Term] = []
        asks: set[str] = set()
        tenses: set[str] = set()
        link = ""
        follows_be = False
        words = [START, *(word for word in words if word not in (START, END)), END]
        for previous, word, following in zip(words, words[1:], words[2:], strict=False):
            if word in _TENSES and previous not in _ARTICLES:
                tenses.add(_TENSES[word])
            if _is_ask(word):
                asks.add(word[1:])
                link = link or ("?" if word in _TOPIC_MAY_PRECEDE else "")
            elif word in self._links:
                # The first of two prepositions is part of the verb: "log in to".
                if _is_preposition(link):
                    terms.append(Term(previous, previous, ""))
                link = link if link and word == "的" else self._links[word]
            elif word in self._fillers and not self._has_own_meaning(previous, word, following):
                follows_be = follows_be or word in _BE
            elif is_han(word):
                word = self._synonyms.get(word, word)
                terms += [Term(key, word, "" if at else link) for at, key in enumerate(word)]
                link = ""
            else:
                bare = word.removesuffix("'s")
                # Numbers seldom repeat, and would push the words out of the cache.
                key, is_past = (bare, False) if bare.isdigit() else self._base(bare)
                key = self._synonyms.get(bare) or self._synonyms.get(key, key)
                # Who was killed is not who killed.
                if is_past and (follows_be or previous in _ARTICLES or link):
                    key += "+ed"
                elif is_past:
                    tenses.add("past")
                terms.append(Term(key, bare, link))
                link = "" if bare == word else "'s"
        # So is one that ends the question: "turn it on".
        if _is_preposition(link):
            particle = words[-2] if words[-2] in self._links else link
            terms.append(Term(particle, particle, ""))
        return terms, asks, tenses

    def _has_own_meaning(self, previous: str, word: str, following: str) -> bool:
        """Whether a filler is no filler here: a will, vitamin a, what it does, who has one."""
        if word in _DO:
            return following == END or (previous in ("to", "i", "you") and following != "not")
        if word in _HAVE:
            is_auxiliary = following in _AFTER_AUXILIARY or self._base(following)[1]
            return not is_auxiliary and (following in _ARTICLES or previous != "?what")
        if word in ("真", "地"):
            # 真钱, 地暖
            is_noun = self._segmenter.tag(following).startswith("n")
            return is_noun if word == "真" else previous == START or _is_ask(previous)
        if word == "a":
            return previous in _LABELLED or following == END or following in ("or", "and", "to", "is")
        return word in _NOUNS_TOO and previous in _ARTICLES


def _is_ask(word: str) -> bool:
    return word[0] == "?" and len(word) > 1


def _is_hint(word: str) -> bool:
    return word[0] == "~" and len(word) > 1


def _with_split_frame(words: list[str]) -> list[str]:
    """Ways to ask that stand on both sides of their subject: how much does it cost, what does it do."""
    end = len(words) - 1 - (words[-1] == END)
    start = int(words[0] == START)
    if end - start < 3 or words[start + 1] not in ("do", "does"):
        return words
    frame = _SPLIT_FRAMES.get((words[start], words[end]))
    subject = words[start + 2 : end]
    if frame is None or subject[0] in ("i", "you", "we", "he", "she", "they", "it") or "to" in subject:
        return words
    return [*frame, *subject, END]


def _with_both_sides(words: list[str]) -> list[str]:
    """Reads "how does X differ from Y" and "how far is X from Y" as questions about X and Y."""
    if "?distance" in words[:2] and "and" not in words and words.count("from") == 1 and "to" not in words:
        return ["and" if word == "from" else word for word in words]
    if "?distance" in words[:2] and "between" in words:
        return [word for word in words if word != "between"]
    if "?how" in words[:2] and "and" not in words:
        for at, pair in enumerate(pairwise(words)):
            if pair in (("differ", "from"), ("different", "from")) and at > words.index("?how") + 2:
                return ["?difference", *words[words.index("?how") + 1 : at], "and", *words[at + 2 :]]
    return words


def _without_closing_why(words: list[str]) -> list[str]:
    """The answer to "Which is better? Why?" gives its reasons unasked."""
    asks_for_choice = words[0] in ("?what", "?who") or words[1:2] in (["?what"], ["?who"])
    return words[:-2] if asks_for_choice and words[-2:] == ["?why", END] else words


def _is_timeless(words: list[str], asks: set[str]) -> bool:
    """A supposition, or a record such as the best ever, reads the same in any tense."""
    is_record = ("ever" in words or "you" in words) and any(map(SUPERLATIVE.fullmatch, words))
    return (is_record and "will" not in words) or "if" in asks or "if" in words[2:]


def _is_preposition(link: str) -> bool:
    return link.isascii() and link not in ("", "?", "'s", "and", "or")


def _settled(asks: set[str], terms: list[Term], is_chinese: bool) -> set[str]:
    """Drops what goes without saying, and adds what a bare phrase implies."""
    if not is_chinese:
        # "symptoms of flu"
        return {"what"} if not asks and len(terms) > 1 and terms[1].link == "of" else asks
    words = [term.word for term in terms]
    if any(pair == ("有", "什么") for pair in pairwise(words)):
        asks = asks - {"whether"}
    is_open = "什么" in words or not asks <= {"can", "should", "whether"}
    if "什么" in words or "difference" in asks:
        asks = asks - {"what"} - ({"whether"} if "difference" in asks else set())
    return asks - {"can", "should"} if is_open and "whether" not in asks else asks
