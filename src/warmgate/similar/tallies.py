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

    def include(self, other: "Savings") -> None:
        self.hits += other.hits
        self.tokens += other.tokens
        self.seconds += other.seconds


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


class TalliesByEmbedder(Tallies):
    """The nodes of a cluster may have different embedders for a while, and each keeps its own proof."""

    def __init__(self) -> None:
        super().__init__()
        self.by_embedder: OrderedDict[tuple[str, str, bytes], Tally] = OrderedDict()

    def of(self, model: str, tier: str, space: bytes) -> Tally:
        name = model, tier, space
        tally = self.by_embedder[name] = self.by_embedder.get(name) or Tally(space)
        self.by_embedder.move_to_end(name)
        if len(self.by_embedder) > MAX_TALLIES:
            self.by_embedder.popitem(last=False)
        return tally
