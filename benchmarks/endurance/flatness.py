"""Whether a series of samples has stopped growing."""

from dataclasses import dataclass
from statistics import median

from .rig import Sample

# What may be added between the two windows: a share of the first, or this much, whichever is more.
_ALLOWED = {
    "megabytes": (0.03, 2),
    "objects": (0.02, 0),
    "descriptors": (0, 12),
    "threads": (0, 2),
    "tasks": (0, 5),
}


@dataclass(frozen=True)
class Trend:
    name: str
    early: float
    late: float
    allowed: float

    @property
    def grows(self) -> bool:
        return self.late - self.early > self.allowed


def trends(samples: list[Sample]) -> list[Trend]:
    """The first two fifths are warm-up. The median of the third is compared with that of the last."""
    fifth = max(1, len(samples) // 5)
    windows = samples[2 * len(samples) // 5 :][:fifth], samples[-fifth:]
    found = []
    for name, (share, least) in _ALLOWED.items():
        early, late = (median(getattr(sample, name) for sample in window) for window in windows)
        found.append(Trend(name, early, late, max(share * early, least)))
    return found
