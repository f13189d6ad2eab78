"""Replaces runs of whole tokens, the longest first. It does not matter how a Chinese phrase is cut within."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Self

from warmgate.similar.text.tokens import START, by_character, is_han, tokenize


class Phrasebook:
    def __init__(self, entries: Iterable[tuple[Sequence[str], Sequence[str]]]) -> None:
        # The start of a phrase that is no phrase itself has None.
        self._replacements: dict[str, tuple[str, ...] | None] = {}
        for phrase, replacement in entries:
            *starts, whole = accumulate(map(_delimited, by_character(phrase)))
            for start in starts:
                self._replacements.setdefault(start, None)
            self._replacements[whole] = tuple(replacement)

    @classmethod
    def of(cls, groups: Iterable[Sequence[str]]) -> Self:
        """The first entry of each group replaces the others."""
        return cls((tokenize(phrase), head.split()) for head, *phrases in groups for phrase in phrases)

    def apply(self, tokens: list[str]) -> list[str]:
        if not self._replacements:
            return tokens
        keys = list(map(_delimited, tokens))
        result: list[str] = []
        at = 0
        while at < len(tokens):
            replacement, end = self._longest(keys, at) if keys[at] in self._replacements else (None, at + 1)
            # Naming the start does not give a phrase the lead over a longer one.
            if tokens[at] == START and self._longest(keys, at + 1)[1] > end:
                replacement, end = None, at + 1
            result += (tokens[at],) if replacement is None else replacement
            at = end
        return result

    def _longest(self, keys: list[str], start: int) -> tuple[tuple[str, ...] | None, int]:
        best, best_end, phrase = None, start + 1, ""
        for at in range(start, len(keys)):
            phrase += keys[at]
            if phrase not in self._replacements:
                break
            if (found := self._replacements[phrase]) is not None:
                best, best_end = found, at + 1
        return best, best_end


def _delimited(token: str) -> str:
    return token + " " if token.isascii() or not is_han(token) else token
