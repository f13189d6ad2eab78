"""Chinese typos: a character of the same sound, which breaks the word that it is in."""

import re
import unicodedata

import msgspec

from warmgate.similar.text.numbers import NUMERALS
from warmgate.similar.text.package_data import package_file
from warmgate.similar.text.segmenter import Segmenter
from warmgate.similar.text.tokens import by_character, is_han
from warmgate.similar.text.word_lists import WordLists

# Many speakers do not tell zh from z, or -ng from -n, and input methods forgive it.
_BLURRED = re.compile(r"(?<=[zcs])h|(?<=[ie]n)g")
_DE = "的地得"


class Sounds:
    def __init__(self, segmenter: Segmenter, lists: WordLists) -> None:
        self._segmenter = segmenter
        self._surnames = frozenset("".join(lists.words("surnames")))
        self._never_typos = lists.words("never typos")
        self._miswritten = frozenset(map(frozenset, lists.groups("miswritten")))
        readings = msgspec.json.decode(
            package_file("pypinyin", "pinyin_dict.json").read_bytes(), type=dict[int, str]
        )
        syllables: dict[str, str] = {}
        self._syllables: dict[int, str] = {}
        for code, all_readings in readings.items():
            if 0x4E00 <= code <= 0x9FFF:
                reading = all_readings.partition(",")[0]
                if reading not in syllables:
                    syllables[reading] = _blurred(reading)
                self._syllables[code] = syllables[reading]
        for character, like in lists.heads("typed alike").items():
            self._syllables[ord(character)] = self._syllables[ord(like)]

    def of(self, text: str) -> str:
        return text.translate(self._syllables)

    def is_typo(self, one: list[str], other: list[str], at: int) -> bool:
        """Whether two questions, cut into words, differ by a typo at the unit with this number."""
        ours, theirs = by_character(one), by_character(other)
        pair = ours[at] + theirs[at]
        if self.of(pair[0]) != self.of(pair[1]) or any(character in NUMERALS for character in pair):
            return False
        if any(pair[0] in group and pair[1] in group for group in self._never_typos):
            return False
        if self._is_listed(ours, theirs, at):
            return True
        return self._breaks_word(one, other, at) or self._breaks_word(other, one, at)

    def _is_listed(self, ours: list[str], theirs: list[str], at: int) -> bool:
        return any(
            frozenset(("".join(ours[start:end]), "".join(theirs[start:end]))) in self._miswritten
            for start in range(max(0, at - 3), at + 1)
            for end in range(at + 1, start + 5)
        )

    def _breaks_word(self, right: list[str], wrong: list[str], at: int) -> bool:
        word, offset, index = _word_at(right, at)
        stray = _word_at(wrong, at)[0]
        if len(stray) > 1:
            return False
        if word[offset] in _DE and stray in _DE:
            return at > 0
        segmenter = self._segmenter
        if len(word) == 1 or segmenter.is_name(word) or segmenter.is_word(word.replace(word[offset], stray)):
            return False
        # After a surname come any characters at all.
        if index > 0 and right[index - 1] in self._surnames and len(word) == 2:
            return False
        # Any verb may take an object, listed or not: 借钱, 接钱.
        tags = [segmenter.tag(part) for part in (stray, word[0], word[1:])]
        return not (
            offset == 0 and tags[0] == "v" and tags[2][0] == "n" and "v" in (tags[1], segmenter.tag(word))
        )


def _blurred(reading: str) -> str:
    toneless = unicodedata.normalize("NFD", reading).encode("ascii", "ignore").decode()
    return _BLURRED.sub("", toneless) + "'"


def _word_at(words: list[str], at: int) -> tuple[str, int, int]:
    """The word that holds a unit, the unit's place in it, and the word's own number."""
    for index, word in enumerate(words):
        length = len(word) if is_han(word) else 1
        if at < length:
            return word, at, index
        at -= length
    raise IndexError(at)
