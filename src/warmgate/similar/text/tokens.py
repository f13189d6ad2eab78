"""Folds width and spacing, and cuts text into words, numbers, runs of Chinese, and symbols."""

import re
import unicodedata
from collections.abc import Iterable

# The edges of a question, which the phrases of the word lists can name.
START, END = "⟦", "⟧"
HAN = "\u3400-\u4dbf\u4e00-\u9fff"
# Anything but digits, Chinese, punctuation and symbols, so that the marks of other scripts stay in words.
_LETTER = rf"[^\s\x00-@\[-`{{-\xbf×÷\u2000-\u2bff\u3000-\u303f{HAN}\U0001f000-\U0001faff]"
_TOKEN = re.compile(rf"[{HAN}]+|[0-9]+(?:[.,:][0-9]+)*|{_LETTER}+(?:'{_LETTER}+)?|\S")
_HAN_CHARACTER = re.compile(f"[{HAN}]")

# Not NFKC, which makes 10² into 102.
_FOLDED: dict[int, int | str] = {
    **{wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)},
    **str.maketrans("‘’“”「」『』、–—", '\'\'"""""",--'),
    **str.maketrans({"。": ". ", "，": ", ", "…": ". ", "\u200b": "", "\ufeff": "", "\xad": ""}),
}
_SINGLE_QUOTED = re.compile(r"(?<![A-Za-z0-9'])'([^' ][^']{0,80}[^' ])'(?![A-Za-z0-9'])")
_SPACE_BEFORE_STOP = re.compile(r" (?=[,.?!;:](?: |$))")

_CAPITALIZED = re.compile(
    r"(?<!^)(?<![.?!] )(?<![A-Za-z])[A-Z][A-Za-z]+|(?<![A-Za-z])[A-Za-z][a-z]*[A-Z][A-Za-z]*"
)


def capitalized(plain: str) -> list[str]:
    """In lower case, the words that are written as names."""
    is_shouted = plain.isupper() and plain.isascii()
    return [] if is_shouted else [word.lower() for word in _CAPITALIZED.findall(plain)]


def fold(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.replace("——", "，").translate(_FOLDED))
    if "'" in text:
        text = _SINGLE_QUOTED.sub(r'"\1"', text)
    return _SPACE_BEFORE_STOP.sub("", " ".join(text.split()))


def tokenize(text: str) -> list[str]:
    return _TOKEN.findall(text)


def is_han(token: str) -> bool:
    return "\u4e00" <= token[0] <= "\u9fff" or "\u3400" <= token[0] <= "\u4dbf"


def has_han(text: str) -> bool:
    return not text.isascii() and _HAN_CHARACTER.search(text) is not None


def by_character(tokens: Iterable[str]) -> list[str]:
    """Chinese a character at a time, so that it does not matter where a segmenter would cut."""
    return [unit for token in tokens for unit in (token if is_han(token) else (token,))]
