"""Replaces runs of tokens, the longest first."""

from collections.abc import Iterable, Sequence


class Phrasebook:
    def __init__(self, entries: Iterable[tuple[Sequence[str], Sequence[str]]]) -> None:
        self._replacements = {tuple(phrase): tuple(replacement) for phrase, replacement in entries if phrase}
        lengths: dict[str, set[int]] = {}
        for phrase in self._replacements:
            lengths.setdefault(phrase[0], set()).add(len(phrase))
        self._lengths = {first: sorted(found, reverse=True) for first, found in lengths.items()}

    def apply(self, tokens: list[str]) -> list[str]:
        if self._lengths.keys().isdisjoint(tokens):
            return tokens
        result: list[str] = []
        at = 0
        while at < len(tokens):
            for length in self._lengths.get(tokens[at], ()):
                replacement = self._replacements.get(tuple(tokens[at : at + length]))
                if replacement is not None:
                    result += replacement
                    at += length
                    break
            else:
                result.append(tokens[at])
                at += 1
        return result
