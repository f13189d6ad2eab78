"""The fuzzy tier: whether two questions differ only by typos."""

import re

from xxhash import xxh3_64_intdigest

from warmgate.similar.text.segmenter import Segmenter
from warmgate.similar.text.sounds import Sounds
from warmgate.similar.text.spelling import Speller
from warmgate.similar.text.tokens import by_character, capitalized, is_han
from warmgate.similar.text.word_lists import WordLists

_MOST_EDITS = 2
# A text with more unknown words is not English, and correcting it would only take time.
_MOST_UNKNOWN = 5
_BESIDE_DIGIT = re.compile(r"(?<![a-z])[a-z]+(?=[0-9]|\.[a-z])|(?<=[0-9.@#])[a-z]+")

# A short unknown word that is all that is asked about is more likely new than mistyped: what is a qubit?
_ASKED_ABOUT = re.compile(r"^(?:what(?: is|'?s| are) (?:an? )?|什么是 ?)([a-z]{2,6})$")


class Typos:
    def __init__(self, speller: Speller, segmenter: Segmenter, lists: WordLists) -> None:
        self._speller = speller
        self._sounds = Sounds(segmenter, lists)
        self._numbers = lists.words("number words")

    def corrected(self, words: list[str]) -> list[str]:
        """The same number of entries: two words that were run together stay in one."""
        unknown = set(filter(self._speller.is_unknown, words))
        if not 0 < len(unknown) <= _MOST_UNKNOWN:
            return words
        return [self._speller.correction(word) if word in unknown else word for word in words]

    def mended(self, words: list[str], plain: str) -> list[str]:
        """The words with their English typos corrected, but for names and numbers."""
        fixes = self.corrected(words)
        if fixes == words:
            return words
        kept = self._numbers.union(_names(plain))
        return [
            part
            for word, fix in zip(words, fixes, strict=True)
            for part in ([word] if word in kept or fix in kept else fix.split())
        ]

    def key(self, words: list[str]) -> int:
        sound = self._sounds.of("".join(self.corrected(words)).replace(" ", ""))
        return xxh3_64_intdigest(sound.encode(errors="surrogatepass"))

    def score(self, one: list[str], other: list[str], plains: tuple[str, str]) -> float | None:
        slips = self._slips(one, other)
        if not slips:
            return None
        edits = sum(self._speller.distance(ours, theirs) for ours, theirs in slips)
        kept = self._numbers.union(*map(_names, plains))
        if edits > _MOST_EDITS or any(word in kept for slip in slips for word in slip):
            return None
        return 1 - edits / max(len(" ".join(one)), len(" ".join(other)))

    def _slips(self, one: list[str], other: list[str]) -> list[tuple[str, str]] | None:
        """Each difference as the two questions write it, or None if one is no typo."""
        ours, theirs = by_character(one), by_character(other)
        our_fixes, their_fixes = by_character(self.corrected(one)), by_character(self.corrected(other))
        slips: list[tuple[str, str]] = []
        here = there = 0
        while here < len(ours) and there < len(theirs) and len(slips) <= _MOST_EDITS:
            our_step = their_step = 1
            if ours[here] != theirs[there]:
                our_fix, their_fix = our_fixes[here].split(), their_fixes[there].split()
                if is_han(ours[here]) and is_han(theirs[there]):
                    if here != there or not self._sounds.is_typo(one, other, here):
                        return None
                elif our_fix == theirs[there : there + len(our_fix)]:
                    their_step = len(our_fix)
                elif their_fix == ours[here : here + len(their_fix)]:
                    our_step = len(their_fix)
                else:
                    return None
                slips.append(
                    (" ".join(ours[here : here + our_step]), " ".join(theirs[there : there + their_step]))
                )
            here += our_step
            there += their_step
        return slips if (here, there) == (len(ours), len(theirs)) else None


def _names(plain: str) -> list[str]:
    """Words that are written as names or as parts of identifiers, or asked about as terms."""
    lower = plain.lower()
    return capitalized(plain) + _BESIDE_DIGIT.findall(lower) + _ASKED_ABOUT.findall(lower)
