"""Finds the questions that may be a typo away from another.

A question's `typo_key` is a hash of it with its English corrected and its Chinese written by sound. So a
lookup is one probe, however many questions share a template.
"""

from collections.abc import Iterable

from warmgate.similar.text.question import Question

# More questions than this under one key sound alike without being typos, as names do. The newest stay.
MOST_CANDIDATES = 8


class TypoIndex:
    def __init__(self) -> None:
        # Nearly every key has one question, which is stored bare: the collector does not track bytes.
        self._idents: dict[bytes, bytes | tuple[bytes, ...]] = {}

    def add(self, context: bytes, question: Question, ident: bytes) -> None:
        key = _key(context, question)
        self._put(key, (ident, *self._without(key, ident))[:MOST_CANDIDATES])

    def remove(self, context: bytes, question: Question, ident: bytes) -> None:
        key = _key(context, question)
        self._put(key, self._without(key, ident))

    def candidates(self, context: bytes, question: Question) -> Iterable[bytes]:
        """Newest first. `Rules.typo_score` has the last word on each."""
        return self._get(_key(context, question))

    def _get(self, key: bytes) -> tuple[bytes, ...]:
        found = self._idents.get(key, ())
        return (found,) if isinstance(found, bytes) else found

    def _without(self, key: bytes, ident: bytes) -> tuple[bytes, ...]:
        return tuple(other for other in self._get(key) if other != ident)

    def _put(self, key: bytes, idents: tuple[bytes, ...]) -> None:
        if idents:
            self._idents[key] = idents if len(idents) > 1 else idents[0]
        else:
            self._idents.pop(key, None)


def _key(context: bytes, question: Question) -> bytes:
    return question.typo_key.to_bytes(8) + context
