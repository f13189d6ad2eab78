"""The base form of an English word. Few endings go: a stemmer joins organ and organize."""

from collections.abc import Callable

from warmgate.similar.text.spelling import american
from warmgate.similar.text.word_lists import WordLists

_VOWELS = "aeiou"


class Inflections:
    def __init__(self, lists: WordLists, is_word: Callable[[str], bool]) -> None:
        self._is_word = is_word
        self._pasts = lists.heads("irregular verbs")
        self._plurals = lists.heads("irregular plurals")
        self._whole = lists.words("not inflected")

    def base(self, word: str) -> tuple[str, bool]:
        """The base form, and whether the word is a past form."""
        if self._pasts.get(word, word) != word:
            return self._pasts[word], True
        if word in self._whole or len(word) < 4 or not word.isascii():
            return self._plurals.get(word, word), False
        if word.endswith("ly") and len(word) > 7 and self._is_word(word[:-2]):
            return word[:-2], False
        base = self._plurals.get(word) or next(filter(self._is_word, _bases(word)), word)
        spelled = american(base)
        return spelled if self._is_word(spelled) else base, base != word and word.endswith("ed")


def _bases(word: str) -> list[str]:
    if word.endswith(("ies", "ied")):
        return [word[:-3] + "y", word[:-1]] if len(word) > 4 else [word[:-1]]
    if word.endswith(("sses", "shes", "ches", "xes", "oes")):
        return [word[:-1], word[:-2]] if len(word) < 6 or word.endswith("aches") else [word[:-2], word[:-1]]
    if word.endswith("s"):
        return [] if word.endswith(("ss", "us", "is", "ics")) else [word[:-1], word.removesuffix("es")]
    stem = word.removesuffix("ing") if word.endswith("ing") else word.removesuffix("ed")
    if stem == word or word.endswith("eed") or not any(letter in "aeiouy" for letter in stem):
        return []
    if len(stem) > 3 and stem[-1] == stem[-2] and stem[-1] not in "lsfz":
        return [stem[:-1], stem]
    # One short vowel would have doubled its consonant: hoping is of hope, hopping of hop.
    is_short = (
        len(stem) > 1
        and stem[-1] not in _VOWELS + "wxy"
        and stem[-2] in _VOWELS
        and stem[-3:-2] not in ("a", "e", "o")
    )
    return [stem + "e", stem] if is_short else [stem, stem + "e"]
