"""Replaces runs of whole tokens, the longest first. It does not matter how a Chinese phrase is cut within."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Self

from warmgate.similar.text.tokens import by_character, is_han, tokenize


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
    def of(cls, heads: Mapping[str, str]) -> Self:
        return cls((tokenize(phrase), head.split()) for phrase, head in heads.items())

    def apply(self, tokens: list[str]) -> list[str]:
        replacements = self._replacements
        if not replacements:
            return tokens
        keys = list(map(_delimited, tokens))
        result: list[str] = []
        at, count = 0, len(tokens)
        while at < count:
            phrase, end, best, best_end = keys[at], at + 1, None, at + 1
            while phrase in replacements:
                if (found := replacements[phrase]) is not None:
                    best, best_end = found, end
                if end == count:
                    break
                phrase += keys[end]
                end += 1
            result += (tokens[at],) if best is None else best
            at = best_end
        return result


def _delimited(token: str) -> str:
    return token + " " if token.isascii() or not is_han(token) else token
