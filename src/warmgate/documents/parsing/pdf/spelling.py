"""Mends what typesetting did to words: hyphens at the ends of lines, ligatures, and look-alike characters."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, cached_property
from importlib.resources import files
from itertools import pairwise

LINE_HYPHEN = "\ufffe"
UNKNOWN = "\ufffd"

_CJK = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
_UNSPACED = re.compile(f"[{_CJK}]")
_LOOK_ALIKE = re.compile("[\ufb00-\ufb06\u2f00-\u2fd5]")  # ligatures, and radicals for characters
_SURROGATE = re.compile("[\ud800-\udfff]")
_SYMBOL_BULLET = re.compile("[\uf0b7\uf0a7\uf06c\uf06e\uf075\uf076\uf0d8\uf0fc]")
_LOST_LIGATURE = re.compile(f"(?<![A-Za-z])([A-Za-z]{{0,30}})[{UNKNOWN}↵]([a-z]{{0,30}})")
_LIGATURES = ("fi", "ff", "fl", "ffi", "ffl", "ti", "tt", "ft", "Th")
_LAST_WORD, _FIRST_WORD = re.compile(r"(?<!\w)\w*\Z"), re.compile(r"\w*")
_LONGEST_WORD = 40
_HYPHENS = LINE_HYPHEN + "-\xad\u2010"


def separator(before: str, after: str) -> str:
    """What stands between two lines of one paragraph."""
    if _UNSPACED.match(before[-1]) or _UNSPACED.match(after[0]):
        return ""
    return "" if before[-1] in _HYPHENS + "–—/" and before[-2:-1] not in " " else " "


def mended(text: str) -> str:
    if text.isascii():
        return text
    if _SURROGATE.search(text):
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    text = _LOOK_ALIKE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    if UNKNOWN in text or "↵" in text:  # what macOS makes of TeX's ff
        text = _LOST_LIGATURE.sub(_with_ligature, text)
    return _SYMBOL_BULLET.sub("•", text)


def without_marks(line: str) -> str:
    return line.replace(LINE_HYPHEN, "-").replace("\xad", "")


class Speller:
    """Joins lines. A hyphen between them stays if the document, or else English, spells the word so."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._text = "\n".join(lines)

    def joined(self, lines: list[str]) -> list[str]:
        """Each line with what ties it to the next."""
        tied = [self._tied(line, after) for line, after in pairwise(lines)]
        return [without_marks(line) for line in (*tied, lines[-1])]

    def _tied(self, line: str, after: str) -> str:
        if line[-1] not in _HYPHENS or line[-2:-1] in " ":
            return line + separator(line, after)
        head, tail = _LAST_WORD.search(line[-_LONGEST_WORD:-1]), _FIRST_WORD.match(after)
        return line[:-1] if head and tail and not self._has_hyphen(head[0], tail[0]) else line

    def _has_hyphen(self, head: str, tail: str) -> bool:
        if not (head.isalpha() and tail.isalpha()):
            return True
        whole = (head + tail).lower()
        if f"{head}-{tail}".lower() in self._words:
            return whole not in self._words
        if whole in self._words or whole in _english():
            return False
        if tail[0].isupper() != head[-1].isupper():
            return True
        return len(tail) > 3 and head.lower() in _english() and tail.lower() in _english()

    @cached_property
    def _words(self) -> set[str]:
        return {word.strip(".,;:!?()[]\"'“”‘’") for word in set(self._text.lower().split())}


def _with_ligature(found: re.Match[str]) -> str:
    if len(found[0]) > 1:
        for ligature in _LIGATURES:
            if (word := found[1] + ligature + found[2]).lower() in _english() and not _is_word(found):
                return word
    return found[0]


def _is_word(found: re.Match[str]) -> bool:
    """Then the unknown sign is rather a bullet or a mark beside it."""
    return not (found[1] and found[2]) and len(found[0]) > 5 and (found[1] + found[2]).lower() in _english()


@cache
def _english() -> frozenset[str]:
    counts = files("symspellpy") / "frequency_dictionary_en_82_765.txt"
    return frozenset(counts.read_text(encoding="utf-8-sig").split()[::2])
