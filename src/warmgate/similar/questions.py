"""The questions whose answers are cached, found by their normal form or across a typo."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from warmgate.core.labels import Label
from warmgate.similar.text import Question, TypoIndex

if TYPE_CHECKING:
    from warmgate.similar.text.rules import Rules

Tier = Literal["normalized", "fuzzy", "semantic", "judged"]

# One normal form has a few spellings in use. More than this many add nothing.
_MOST_ALIKE = 8


class Held(Struct, gc=False, eq=False):
    stem: bytes  # its answer's key, less the shape
    context: bytes  # a digest of everything else in its request, the tenant included
    question: Question
    label: Label
    expires_at: float
    tokens: int  # that its answer cost
    seconds: float  # that its answer took
    partition: bytes | None = None  # of its vector, if it has one


class Found(NamedTuple):
    held: Held
    tier: Tier
    score: float


class Questions:
    def __init__(self, rules: "Rules", allows_typos: bool) -> None:
        self._rules = rules
        self.by_stem: OrderedDict[bytes, Held] = OrderedDict()  # least recently used first
        self._by_normal: dict[tuple[bytes, str], tuple[bytes, ...]] = {}
        self._typos = TypoIndex() if allows_typos else None

    def add(self, held: Held) -> None:
        """Its stem must be new."""
        self.by_stem[held.stem] = held
        form = held.context, held.question.normal
        self._by_normal[form] = (held.stem, *self._by_normal.get(form, ()))[:_MOST_ALIKE]
        if self._typos is not None:
            self._typos.add(held.context, held.question, held.stem)

    def remove(self, held: Held) -> None:
        del self.by_stem[held.stem]
        form = held.context, held.question.normal
        if others := tuple(stem for stem in self._by_normal.pop(form, ()) if stem != held.stem):
            self._by_normal[form] = others
        if self._typos is not None:
            self._typos.remove(held.context, held.question, held.stem)

    def alike(self, context: bytes, asked: Question) -> Iterator[Found]:
        for held in [self.by_stem[stem] for stem in self._by_normal.get((context, asked.normal), ())]:
            if self._rules.same(held.question, asked):
                yield Found(held, "normalized", 1.0)

    def mistyped(self, context: bytes, asked: Question) -> list[Found]:
        """Best first."""
        stems = () if self._typos is None else self._typos.candidates(context, asked)
        scored = (
            (held, self._rules.typo_score(held.question, asked))
            for held in map(self.by_stem.__getitem__, stems)
        )
        found = [Found(held, "fuzzy", score) for held, score in scored if score is not None]
        return sorted(found, key=lambda each: -each.score)
