"""What has been decided about routing, in a form that any two copies can merge.

Each subject keeps its latest decision. One that was undone stays, without a value, so that an old copy cannot
bring it back. Merging is commutative and idempotent, so copies agree in whatever order they meet.
"""

from collections.abc import Mapping
from typing import Annotated, Protocol

import msgspec
from msgspec import Meta, Struct

FORMAT_VERSION = 1
MOST_OF_A_KIND = 2000

Weight = Annotated[float, Meta(ge=0, le=1_000_000)]


class Decision(Struct, frozen=True, omit_defaults=True):
    at: Annotated[int, Meta(ge=0, le=2**62)]  # milliseconds, and later than any that its maker knew of
    reason: str | None = None  # why a canary is rolled back
    weight: Weight | None = None

    def is_in_force(self) -> bool:
        return self.reason is not None or self.weight is not None

    def rank(self) -> tuple[int, bool, str, float]:
        """Of two made at one moment, a rollback beats a resume, and the lower weight wins."""
        return self.at, self.is_in_force(), self.reason or "", -(self.weight or 0)


Known = Mapping[str, Decision]  # by subject, which is a kind, a colon and a name


class UnreadableError(Exception):
    """Its text completes a sentence about where the decisions are kept."""


class NewerFormatError(UnreadableError):
    pass


class Shelf(Protocol):
    """A place that keeps a copy for several processes."""

    async def exchange(self, known: Known) -> Known | None:
        """Merge these into the copy, and return it. None if it cannot be reached."""


class _Versioned(Struct):
    format: int


class _Stored(_Versioned):
    trials: dict[str, str]  # those rolled back, which is all that a copy without `decisions` says
    decisions: dict[str, Decision] = {}


def about_trial(name: str) -> str:
    return f"trial:{name}"


def about_weight(model: str, upstream: str) -> str:
    return f"weight:{msgspec.json.encode([model, upstream]).decode()}"


def merged(first: Known, second: Known) -> dict[str, Decision]:
    result = dict(first)
    for subject, decision in second.items():
        if (rival := result.get(subject)) is None or decision.rank() > rival.rank():
            result[subject] = decision
    return result if len(result) <= MOST_OF_A_KIND else _latest_of_each_kind(result)


def encode(known: Known) -> bytes:
    trials = {subject.partition(":")[2]: each.reason for subject, each in known.items() if each.reason}
    return msgspec.json.encode(_Stored(FORMAT_VERSION, trials, dict(known)))


def decode(text: bytes) -> dict[str, Decision]:
    """Raises UnreadableError."""
    if not text:
        return {}
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).format) > FORMAT_VERSION:
            problem = f"has format {version}, and this Warmgate reads up to {FORMAT_VERSION}; upgrade"
            raise NewerFormatError(problem)
        stored = msgspec.json.decode(text, type=_Stored)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnreadableError(f"is damaged ({error})") from None
    undated = {about_trial(name): Decision(0, reason) for name, reason in stored.trials.items()}
    return undated | stored.decisions


def amended(text: bytes, known: Known) -> tuple[Known, bytes | None]:
    """A stored copy with these merged in, and its new text if it has changed. Raises NewerFormatError."""
    try:
        stored = decode(text)
    except NewerFormatError:
        raise
    except UnreadableError:
        return known, encode(known)  # a running process has a sound copy
    result = merged(stored, known)
    return result, None if result == stored else encode(result)


def _latest_of_each_kind(known: Known) -> dict[str, Decision]:
    by_kind: dict[str, list[str]] = {}
    for subject in sorted(known, key=lambda each: (known[each].at, each)):
        by_kind.setdefault(subject.partition(":")[0], []).append(subject)
    return {each: known[each] for subjects in by_kind.values() for each in subjects[-MOST_OF_A_KIND:]}
