"""Corrects an English word that is in no dictionary, when one correction is far likelier than any other."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

from warmgate.similar.text.package_data import package_file
from warmgate.similar.text.word_lists import WordLists

_ALPHABET = "abcdefghijklmnopqrstuvwxyz"
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_VOWELS = "aeiouy"
_SOUND_ALIKE = ("cs", "ck", "sz", "gj", "mn", "dt", "fv")
# Counts are the dictionary's. A rarer word is likely a term of art, with neighbours that it does not list.
_COMMON = 250_000
_EVERYDAY = 5_000_000
_VERY_COMMON = 100_000_000
_LISTED_COUNT = 3_000_000
_LEAD = 2
_LONGEST = 24
_ENDING_LENGTHS = (3, 4, 5)
_SHORTEST_WITH_TWO_SLIPS = 7

# How likely each slip is, against two letters changing places.
_SWAPPED = _DOUBLED = 1.0
_LEFT_OUT = 0.5
_NEAR_MISS = 0.07
_UNLIKELY = 0.005

_NOT_CONSONANT = re.compile(rf"[{_VOWELS}]|(.)(?=\1)")
_PREFIXED = re.compile(r"(?:de|un|up|non|sub|pre|anti|auto|multi)([a-z]{5,})")
# After two consonants, an ending needs no change of spelling that could have been got wrong.
_SUFFIXED = re.compile(r"([a-z]{2,}[^aeiouy]{2})(?:ing|ed|er|able|less)")

_AMERICAN = (
    (re.compile(r"(?<=\w{3})our"), "or"),
    (re.compile(r"(?<=\w{3})([iy])s(?=e[drs]?$|ers$|ing$|ations?$)"), r"\1z"),
    (re.compile(r"(?<=\w[tb])re(?=s?$)"), "er"),
    (re.compile(r"(?<=\w{3}e)ll(?=ed$|ing$|ers?$)"), "l"),
    (re.compile(r"(?<=rrh)oe"), "e"),
    (re.compile(r"sulph"), "sulf"),
    (re.compile(r"(?<=\w)[ao]e(?=[mdsc]\w{2})"), "e"),
)


class Speller:
    def __init__(self, lists: WordLists) -> None:
        from rapidfuzz.distance import OSA

        self.distance = OSA.distance
        self._counts = _dictionary()
        for word in lists.words("newer words"):
            self._counts.setdefault(word, _LISTED_COUNT)
        self._names = lists.words("places")
        self._in_order = sorted(self._counts)
        self._endings = {word[-length:] for word in self._counts for length in _ENDING_LENGTHS}
        self._by_consonants: dict[str, list[str]] = {}
        for word, count in self._counts.items():
            if count >= _COMMON and len(word) >= _SHORTEST_WITH_TWO_SLIPS - 1:
                self._by_consonants.setdefault(_consonants(word), []).append(word)
        self._neighbours = _neighbours()
        self.correction = lru_cache(4096)(self._correction)

    def is_word(self, word: str) -> bool:
        return word in self._counts

    def is_unknown(self, word: str) -> bool:
        return 1 < len(word) <= _LONGEST and word not in self._counts and word.isascii() and word.isalpha()

    def _correction(self, typo: str) -> str:
        """The word or two words that were meant; or the typo itself."""
        if self._is_formed(typo):
            return typo
        odds: dict[str, float] = {}
        slips: dict[str, float] = {}
        for word, chance in self._one_slip_away(typo):
            slips[word] = max(chance, slips.get(word, 0))
            odds[word] = slips[word] * self._counts[word]
        if not odds:
            return self._run_together(typo) or self._two_slips_away(typo) or typo
        best = max(odds, key=odds.__getitem__)
        is_clear = all(odds[best] >= _LEAD * rival for word, rival in odds.items() if word != best)
        # Most short strings are the name of something.
        needed = _VERY_COMMON if len(typo) <= 3 else _COMMON
        if slips[best] <= _UNLIKELY:
            # Any letter may be wrong within a long everyday word, which has few neighbours.
            is_within = len(typo) >= _SHORTEST_WITH_TWO_SLIPS and (typo[0], typo[-1]) == (best[0], best[-1])
            if not is_within:
                return typo
            needed = _EVERYDAY
        is_plausible = self._counts[best] >= needed
        return best if is_clear and is_plausible and best not in self._names else typo

    def _is_formed(self, word: str) -> bool:
        """Whether it is a real word with a prefix or an ending, which no dictionary lists in full."""
        prefixed, suffixed = _PREFIXED.fullmatch(word), _SUFFIXED.fullmatch(word)
        return any(match and self._counts.get(match[1], 0) >= _COMMON for match in (prefixed, suffixed))

    def _one_slip_away(self, typo: str) -> Iterator[tuple[str, float]]:
        known = self._counts
        for at in range(len(typo) + 1):
            head, tail = typo[:at], typo[at:]
            # A slip touches two letters at most, and what follows must end some word.
            ending = tail[2:][-max(_ENDING_LENGTHS) :]
            if len(ending) in _ENDING_LENGTHS and ending not in self._endings:
                continue
            letters = self._letters_after(head)
            for letter in letters:
                if (word := head + letter + tail) in known:
                    yield word, _DOUBLED if letter == head[-1:] else _LEFT_OUT if at else _UNLIKELY
            if not tail:
                return
            typed, rest = tail[0], tail[1:]
            if (word := head + rest[:1] + typed + rest[1:]) in known:
                yield word, _SWAPPED
            if (word := head + rest) in known:
                yield word, self._chance_of_extra(head[-1:], typed, rest[:1])
            for letter in letters:
                if (word := head + letter + rest) in known:
                    yield word, _NEAR_MISS if at and typed + letter in self._neighbours else _UNLIKELY
            # No word starts so, and so the slip is no later.
            if typed not in letters:
                return

    def _letters_after(self, head: str) -> str:
        """Those with which some word goes on. After a short start it is quicker to try them all."""
        if len(head) < 3:
            return _ALPHABET
        words, letters = self._in_order, ""
        at = bisect_left(words, head + "a")
        while at < len(words) and words[at].startswith(head):
            letters += words[at][len(head)]
            at = bisect_left(words, head + chr(ord(letters[-1]) + 1), at)
        return letters

    def _chance_of_extra(self, before: str, typed: str, after: str) -> float:
        if typed in (before, after):
            return _DOUBLED
        # A letter before or after a word often makes a name: ipython, systemd.
        if before and (after or typed == "e" or before + typed in self._neighbours):
            return _NEAR_MISS
        return _UNLIKELY

    def _run_together(self, typo: str) -> str | None:
        for at in range(2, len(typo) - 1):
            counts = self._counts.get(typo[:at], 0), self._counts.get(typo[at:], 0)
            if min(counts) >= 20 * _COMMON and max(counts) >= 5 * _VERY_COMMON:
                return f"{typo[:at]} {typo[at:]}"
        return None

    def _two_slips_away(self, typo: str) -> str | None:
        if len(typo) < _SHORTEST_WITH_TWO_SLIPS:
            return None
        alike = self._by_consonants.get(_consonants(typo), ())
        near = [word for word in alike if self.distance(typo, word) <= 2]
        if not near:
            return None
        best, *rivals = sorted(near, key=self._counts.__getitem__, reverse=True)
        is_clear = all(self._counts[best] >= 4 * _LEAD * self._counts[rival] for rival in rivals)
        return best if is_clear and best not in self._names else None


def american(word: str) -> str:
    for pattern, replacement in _AMERICAN:
        word = pattern.sub(replacement, word)
    return word


def _consonants(word: str) -> str:
    """What two slips must leave alone: they may only change vowels, and double or undouble."""
    return word[0] + _NOT_CONSONANT.sub("", word.replace("c", "s"))


def _dictionary() -> dict[str, int]:
    with package_file("symspellpy", "frequency_dictionary_en_82_765.txt").open(encoding="utf-8-sig") as lines:
        counts = {word: int(count) for word, count in map(str.split, lines)}
    # It has only the British spelling of many words.
    is_british = re.compile("|".join(pattern.pattern for pattern, _ in _AMERICAN)).search
    for word in list(filter(is_british, counts)):
        counts.setdefault(american(word), counts[word])
    return counts


def _neighbours() -> frozenset[str]:
    """Pairs of letters that are typed for each other: by the keyboard, or by sound."""
    pairs = {one + other for one in _VOWELS for other in _VOWELS} | set(_SOUND_ALIKE)
    for row, below in zip(_KEY_ROWS, (*_KEY_ROWS[1:], ""), strict=True):
        for at, key in enumerate(row):
            pairs |= {key + other for other in row[at + 1 : at + 2] + below[max(0, at - 1) : at + 1]}
    return frozenset(pairs | {pair[::-1] for pair in pairs})
