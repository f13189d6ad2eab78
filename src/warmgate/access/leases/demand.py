"""How much of a limit a node has lately used, and so how much it asks for."""

from collections.abc import Sequence

from warmgate.stores.valkey.limits import Claim

_HEADROOM = 2


class Demand:
    __slots__ = ("_before", "_dollars", "_requests", "_slots", "_tokens")

    def __init__(self) -> None:
        self._requests = self._tokens = self._slots = 0
        self._dollars = 0.0
        self._before = 0, 0, 0, 0.0

    @property
    def is_recent(self) -> bool:
        return any(self.wants(()))

    def note(self, claim: Claim, in_flight: int) -> None:
        if claim.is_request:
            self._requests += 1
            if in_flight > self._slots:
                self._slots = in_flight
        else:
            self._tokens += claim.tokens
            self._dollars += claim.dollars

    def end_round(self) -> None:
        self._before = self._requests, self._tokens, self._slots, self._dollars
        self._requests = self._tokens = self._slots = 0
        self._dollars = 0.0

    def wants(self, claims: Sequence[Claim]) -> tuple[int, int, int, float]:
        """Requests, tokens, slots and dollars, beyond the claims that wait."""
        requests, tokens, slots, dollars = self._before
        waiting = sum(claim.is_request for claim in claims)
        return (
            _HEADROOM * max(requests, self._requests + waiting),
            _HEADROOM * max(tokens, self._tokens + sum(claim.tokens for claim in claims)),
            _HEADROOM * max(slots, self._slots, waiting),
            _HEADROOM * max(dollars, self._dollars + sum(claim.dollars for claim in claims)),
        )
