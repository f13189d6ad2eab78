"""Words that only one of two questions has, yet that change nothing: relatives, and what is implied."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from warmgate.similar.text.meaning import Meaning, Term
from warmgate.similar.text.word_lists import WordLists

# Endings that change a word's class and not its sense. Not -er or -ee, which name another party.
_CLASS_ENDING = re.compile(r"(?<=[a-z]{4})(?:at(?:ion|e)|ion|ment|ness|[ae]n(?:ce|cy|t)|ing|al|ly|y|e)$")
# A question of fewer terms is about the word itself: a market is not marketing.
_FEWEST_TERMS = 3
# A word is often another's synonym in one sense only. From this cosine up, the embedder is believed.
_SAME_SENSE = 0.88


class Kinship:
    def __init__(self, lists: WordLists) -> None:
        self._near: dict[str, set[str]] = {}
        for group in lists.groups("near synonyms"):
            for word in group:
                self._near.setdefault(word, set()).update(group)
        self._alike_beside: dict[tuple[str, str], set[str]] = {}
        for company, words in _halves(lists.groups("synonyms beside")):
            for pair in ((one, other) for one in words for other in words):
                self._alike_beside.setdefault(pair, set()).update(company)
        self._implied_by: dict[str, set[str]] = {}
        for company, words in _halves(lists.groups("implied")):
            for word in words:
                self._implied_by.setdefault(word, set()).update(company)

    def reworded(self, other: Meaning, one: Meaning, cosine: float) -> Meaning:
        """`other`, in the words of `one` wherever it has a relative of theirs."""
        if one.is_chinese:
            return other
        names = one.names & other.names
        spare = [term for term in one.beyond(other) if term.word not in names]
        is_trusted = cosine >= _SAME_SENSE and min(len(one.terms), len(other.terms)) >= _FEWEST_TERMS
        company = set(one.keys).intersection(other.keys)
        keys: dict[str, str] = {}
        for theirs in other.beyond(one):
            for ours in spare:
                is_name = ours.word in one.names and theirs.word in other.names
                if not company.isdisjoint(self._alike_beside.get((ours.key, theirs.key), ())) or (
                    is_trusted and not is_name and self._are_related(ours.key, theirs.key)
                ):
                    keys[theirs.key] = ours.key
                    spare.remove(ours)
                    break
        if not keys:
            return other
        terms = tuple(replace(term, key=keys.get(term.key, term.key)) for term in other.terms)
        return replace(other, terms=terms, keys=tuple(term.key for term in terms))

    def is_implied(self, term: Term, shared: Sequence[Term]) -> bool:
        """Books are for reading, and a capital is a city."""
        key = term.key.removesuffix("+ed")
        company = self._implied_by.get(term.word) or self._implied_by.get(key) or set()
        return any(other.key in company or other.word in company for other in shared)

    def _are_related(self, one: str, other: str) -> bool:
        if one.endswith("+ed") and other.endswith("+ed"):
            one, other = one[:-3], other[:-3]
        return other in self._near.get(one, ()) or not _roots(one).isdisjoint(_roots(other))


def _roots(word: str) -> set[str]:
    return {word, _CLASS_ENDING.sub("", word)}


def _halves(groups: Iterable[list[str]]) -> list[tuple[list[str], list[str]]]:
    return [(group[: group.index(":")], group[group.index(":") + 1 :]) for group in groups]
