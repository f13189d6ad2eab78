"""Chinese typos: a character of the same sound, which breaks the word that it is in."""

import re
import unicodedata

import msgspec

from warmgate.similar.text.package_data import package_file
from warmgate.similar.text.segmenter import Segmenter
from warmgate.similar.text.tokens import is_han
from warmgate.similar.text.word_lists import WordLists

# Many speakers do not tell zh from z, or -ng from -n, and input methods forgive it.
_BLURRED = re.compile(r"(?<=[zcs])h|(?<=[ie]n)g")
_DE = "的地得"
_NUMERALS = frozenset("零〇一二两三四五六七八九十百千万亿半")


class Sounds:
    def __init__(self, segmenter: Segmenter, lists: WordLists) -> None:
        self._segmenter = segmenter
        self._surnames = frozenset("".join(lists.words("surnames")))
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
        ours, theirs = _word_at(one, at), _word_at(other, at)
        if len(ours[0]) < len(theirs[0]):
            ours, theirs, other = theirs, ours, one
        (word, offset, _), (broken, broken_offset, index) = ours, theirs
        right, wrong = word[offset], broken[broken_offset]
        if self.of(right) != self.of(wrong):
            return False
        # A shorter word may be left among the pieces: 公鸡金 for 公积金.
        if len(broken) > 1 and (len(broken) == len(word) or broken_offset > offset):
            return False
        if right in _DE and wrong in _DE:
            return at > 0
        if len(word) == 1 or right in _NUMERALS or wrong in _NUMERALS or self._segmenter.is_name(word):
            return False
        return not self._may_be_person(word, other, index - offset)

    def _may_be_person(self, word: str, words: list[str], start: int) -> bool:
        """A surname and a given name, which may be any characters at all."""
        return start > 0 and words[start - 1] in self._surnames and len(word) == 2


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
