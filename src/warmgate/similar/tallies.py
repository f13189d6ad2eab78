"""What each tier of each model has served, and how often it was wrong."""

from collections import OrderedDict

from msgspec import Struct, field

from warmgate.similar.governor import Governor

# A pattern under `models` lets callers make up names.
MAX_TALLIES = 1024


class Savings(Struct):
    hits: int = 0
    tokens: int = 0
    seconds: float = 0.0

    def add(self, tokens: int, seconds: float) -> None:
        self.hits += 1
        self.tokens += tokens
        self.seconds += seconds


class Tally(Struct):
    space: bytes  # of the embedder whose scores were audited; empty for the tiers that have none
    governor: Governor = field(default_factory=Governor)
    served: Savings = field(default_factory=Savings)
    held_back: Savings = field(default_factory=Savings)
    reported: int = 0


class Tallies:
    def __init__(self) -> None:
        self.by_name: OrderedDict[tuple[str, str], Tally] = OrderedDict()

    def of(self, model: str, tier: str, space: bytes) -> Tally:
        """Audits of one embedder's scores say nothing of another's."""
        tally = self.by_name.pop((model, tier), None)
        if tally is None or tally.space != space:
            tally = Tally(space)
        self.by_name[model, tier] = tally
        if len(self.by_name) > MAX_TALLIES:
            self.by_name.popitem(last=False)
        return tally
