"""Where case carries meaning: US and us, mW and MW, Polish and polish."""

import re
from string import digits

from warmgate.similar.text.tokens import has_han
from warmgate.similar.text.verbatim import is_about_wording
from warmgate.similar.text.word_lists import WordLists

# Not the t of "isn't".
_WORD = re.compile(r"(?<![A-Za-z]')(?<![A-Za-z])[A-Za-zµΩω]+")
_OPENING_WORDS = frozenset({"is", "do", "my", "in", "on", "if", "to"})
_PREFIXED_UNIT = re.compile(r"[mp](?:w|wh|v|a|ah|j|hz|pa|l|g|m|s|n|ω|ev|ohm)|[kmgtp]i?b(?:ps|it)?")
# A letter that names a kind or a language is the same in either case.
_LABEL = re.compile(r"(?:vitamin|type|hepatitis|plan|in|learn|usb|维生素)[ -]?$", re.IGNORECASE)

_PLAINLY_A_NAME = re.compile(
    r"\b(?:(?:in|to|from|visit) china|(?:in|use|using|an) excel|in (?:rust|ruby|slack|march|may|august))$"
)


class Casing:
    def __init__(self, lists: WordLists) -> None:
        self._acronyms = lists.words("acronyms that are words")
        self._names = lists.words("names that are words")
        self._caseless = lists.words("short and caseless")

    def differs(self, one: str, other: str) -> bool:
        """Whether a word that both texts hold means something else in each."""
        if one == other:
            return False
        ours, theirs = self._spellings(one), self._spellings(other)
        return any(word in theirs and theirs[word] != forms for word, forms in ours.items())

    def _spellings(self, text: str) -> dict[str, list[str]]:
        """How the text writes each word whose case matters."""
        is_shouted = text.isupper() and text.isascii() and text.count(" ") > 1
        is_headline = text.count(" ") > 3 and all(word[0].isupper() for word in text.split())
        is_borrowed = has_han(text) and not is_about_wording(text) and "什么" not in text
        spellings: dict[str, list[str]] = {}
        for match in _WORD.finditer(text):
            word, start = match[0], match.start()
            lower = word.lower()
            before = text[max(0, start - 10) : start]
            opens_sentence = start == 0 or before.endswith((". ", "? ", "! ", ": ", ", "))
            if _PREFIXED_UNIT.fullmatch(lower) and lower not in self._caseless:
                form = word
            elif lower in self._names:
                # There case says nothing: among Chinese words, excel can only be the product.
                if is_shouted or is_headline or is_borrowed or _PLAINLY_A_NAME.search(before.lower() + lower):
                    continue
                form = lower if opens_sentence and lower in ("may", "will") else word[0] + lower[1:]
            elif start == 0 and lower in _OPENING_WORDS and " " in text:
                form = lower
            elif len(word) == 1:
                is_label = _LABEL.search(before) or text.startswith(
                    ("+", "#", "语", "盘", "-", *digits), match.end()
                )
                is_word = lower == "i" or (lower == "a" and (opens_sentence or is_shouted or is_headline))
                form = lower if is_label or is_word else word
            elif lower in self._acronyms or (len(word) == 2 and lower not in self._caseless):
                # No article comes before a pronoun, so "the us" is the country.
                is_noun = lower in ("us", "who", "it") and before.lower().endswith("the ")
                is_noun = is_noun and not word.istitle()
                form = word.upper() if is_noun or (word.isupper() and not is_shouted) else lower
            else:
                continue
            spellings.setdefault(lower, []).append(form)
        # Only the distinct forms count, as a paraphrase may repeat a word.
        return {word: list(dict.fromkeys(forms)) for word, forms in spellings.items()}
