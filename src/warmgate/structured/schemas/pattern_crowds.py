"""Patterns that are quick one by one, and slow because so many may read the same string."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from warmgate.structured.schemas.pattern_costs import Cost

MAX_CROWD_STATES = 1024
MAX_BACKTRACKS = 20_000
MAX_CROWD_BACKTRACKS = 4 * MAX_BACKTRACKS


class Use(NamedTuple):
    """A pattern at one place of a schema."""

    name: str | None  # of the property whose strings it reads, or None if it may read any
    pattern: str
    cost: Cost
    backtracks: bool


def crowded(uses: Sequence[Use]) -> list[Use]:
    """The quick ones that count as slow."""
    quick = [use for use in uses if not use.cost.is_slow]
    states = Counter[str | None]()
    for use in quick:
        states[use.name] += use.cost.states
    return [use for use in quick if states[use.name] > MAX_CROWD_STATES]


def backtracks_for_each(uses: Sequence[Use]) -> int:
    """The validator counts for each pattern apart, so those that may read one string get a share."""
    counts = Counter(use.name for use in uses if use.backtracks)
    most = counts.pop(None, 0) + max(counts.values(), default=0)
    return min(MAX_BACKTRACKS, MAX_CROWD_BACKTRACKS // max(most, 1))
