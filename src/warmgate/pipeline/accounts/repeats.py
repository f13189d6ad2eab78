"""Hits by the raw-body shortcut, which are too quick to be worth a record each."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from warmgate.access.callers import Allowance
from warmgate.core.records import Record, Stage, Tokens
from warmgate.routing.plans import Target


class Kind(Struct, eq=False):
    """Hits whose records differ only in their figures."""

    hit: Record  # of the first of them
    target: Target | None


class Repeat(Struct, eq=False, gc=False):
    """What a raw body was found to mean."""

    key: bytes
    model: str
    kind: Kind
    saved: Tokens
    saved_tokens: int
    saved_cost: float | None = None
    cleared: Allowance | None = None  # the latest that was found to allow its model

    def is_allowed_to(self, allowance: Allowance) -> bool:
        if allowance.restricts_models and not allowance.allows_model(self.model):
            return False
        self.cleared = allowance
        return True


class Tally(Struct, gc=False):
    """One key's like hits since the last flush."""

    hit: Record
    count: int = 0
    seconds: float = 0.0
    saved_tokens: int = 0
    saved_cost: float = 0.0
    request_id: int = 0
    arrived: float = 0.0

    def records(self, key_id: str, to_wall: float, saved_seconds: float) -> Iterator[Record]:
        """Each figure is a mean, so that times `count` it gives the sum. Tokens are whole, hence two."""
        tokens, with_one_more = divmod(self.saved_tokens, self.count)
        seconds = self.seconds / self.count
        for count, saved_tokens in ((with_one_more, tokens + 1), (self.count - with_one_more, tokens)):
            if count:
                yield replace(
                    self.hit,
                    request_id=f"req_{self.request_id:x}",
                    arrived=self.arrived + to_wall,
                    key_id=key_id,
                    seconds=seconds,
                    first_token_seconds=seconds if self.hit.is_stream else None,
                    own_seconds=seconds,
                    saved_tokens=saved_tokens,
                    saved_cost=self.saved_cost / self.count,
                    saved_seconds=max(saved_seconds - seconds, 0.0),
                    stages=(Stage("cache", 0.0, seconds),),
                    count=count,
                )
