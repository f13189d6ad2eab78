"""Whether one sample is worse than another by more than chance."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence


def chance_of_so_many(marked: int, count: int, other_marked: int, other_count: int) -> float:
    """Fisher's exact test: that the first group would hold this many of the marks, if both were alike."""
    marks, total = marked + other_marked, count + other_count
    possible = range(marked, min(marks, count) + 1)
    return sum(
        math.exp(_log_ways(marks, held) + _log_ways(total - marks, count - held) - _log_ways(total, count))
        for held in possible
    )


def chance_of_so_large(sample: Sequence[float], ordered_other: Sequence[float]) -> float:
    """The Mann-Whitney test, one-sided, by its normal approximation."""
    pairs = len(sample) * len(ordered_other)
    wins = sum(bisect_left(ordered_other, each) + bisect_right(ordered_other, each) for each in sample) / 2
    deviation = math.sqrt(pairs * (len(sample) + len(ordered_other) + 1) / 12)
    return math.erfc((wins - pairs / 2) / deviation / math.sqrt(2)) / 2


def _log_ways(count: int, chosen: int) -> float:
    return math.lgamma(count + 1) - math.lgamma(chosen + 1) - math.lgamma(count - chosen + 1)
