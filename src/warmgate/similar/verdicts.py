"""What a judge or a user has said of pairs of questions. A pair is known by digests, which hold no text."""

from collections import Counter, OrderedDict
from enum import IntEnum
from typing import NamedTuple

from blake3 import blake3

from warmgate.similar.text import Question

MAX_JUDGED = 200_000
MAX_REPORTED_PER_TENANT = 100_000
PAIR_DIGEST_BYTES = 16


class Ruling(IntEnum):
    """The numbers are stored."""

    APPROVED = 1
    REFUSED = 2


class Pair(NamedTuple):
    """By normal form it covers other spellings. By text it outlasts a change of synonyms or rules."""

    by_form: bytes
    by_text: bytes


def pair_of(tenant: str, one: Question, other: Question) -> Pair:
    return Pair(_digest(b"f", tenant, one.normal, other.normal), _digest(b"t", tenant, one.text, other.text))


def _digest(kind: bytes, tenant: str, *texts: str) -> bytes:
    parts = (part.encode() for part in (tenant, *sorted(texts)))
    joined = b"".join(b"%d:%b" % (len(part), part) for part in parts)
    return blake3(kind + joined).digest(PAIR_DIGEST_BYTES)


class Verdicts:
    """A judge's oldest rulings make room for new ones. What a user has reported is never forgotten."""

    def __init__(self) -> None:
        self._judged: OrderedDict[bytes, Ruling] = OrderedDict()
        self._reported: set[bytes] = set()
        self.reports_by_tenant: Counter[str] = Counter()

    def ruling_on(self, pair: Pair) -> Ruling | None:
        return self._judged.get(pair.by_form) if self._reported.isdisjoint(pair) else Ruling.REFUSED

    def rule(self, by_form: bytes, ruling: Ruling) -> None:
        self._judged[by_form] = ruling
        self._judged.move_to_end(by_form)
        if len(self._judged) > MAX_JUDGED:
            self._judged.popitem(last=False)

    def has_room(self, tenant: str, pair: Pair) -> bool:
        return pair.by_text in self._reported or self.reports_by_tenant[tenant] < MAX_REPORTED_PER_TENANT

    def report(self, tenant: str, pair: Pair) -> None:
        self.reports_by_tenant[tenant] += pair.by_text not in self._reported
        self._reported.update(pair)
