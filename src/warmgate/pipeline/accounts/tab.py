"""What is noted about one call while it lasts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from warmgate.core.records import NO_TOKENS, Stage, StageName, Tokens, Trace
from warmgate.routing.plans import Target

if TYPE_CHECKING:
    from warmgate.access.callers import Hold
    from warmgate.core.errors import ApiError
    from warmgate.pipeline.accounts.bill import Bill
    from warmgate.pipeline.call import Ticket


class Closer(Protocol):
    now: Callable[[], float]

    def close(self, tab: "Tab") -> None: ...


class Tab(Struct, eq=False):
    """It is closed once its caller is done and each flight that it started has landed.

    `arrived` is on the monotonic clock, and the other times are seconds since then.
    """

    books: Closer
    ticket: "Ticket"
    arrived: float
    trace: Trace | None = None
    request: bytes | None = None
    holds: int = 1
    model: str = ""
    entry: str = ""
    is_stream: bool = False
    stages: tuple[Stage, ...] = ()
    lapped: float = 0.0
    waited_on_peer: float = 0.0
    # The reply
    status: int = 0
    headers: bytes = b""
    began: float = 0.0
    ended: float | None = None  # stays None for a call with no caller
    has_left: bool = False
    is_broken: bool = False
    # Who answered, and at what cost
    bill: "Bill | None" = None  # of the latest flight that it started or joined
    is_payer: bool = False
    target: Target | None = None
    tokens: Tokens = NO_TOKENS
    cost: float | None = 0.0
    saved: Tokens = NO_TOKENS
    funding: "Hold | ApiError | None" = None  # what `funding` is to fetch, or has fetched

    def elapsed(self) -> float:
        return self.books.now() - self.arrived

    def lap(self, name: StageName) -> None:
        """The time since the last lap went to this stage."""
        start, self.lapped = self.lapped, self.books.now() - self.arrived
        self.stages += (Stage(name, start, self.lapped),)

    def note_waiting_on_peer(self) -> None:
        """Begins that stage, or makes it last until now."""
        if self.stages and self.stages[-1].name == "peer":
            self.waited_on_peer -= self.lapped - self.stages[-1].start
            self.stages, self.lapped = self.stages[:-1], self.stages[-1].start
        else:
            self.lap("cache")
        self.lap("peer")
        self.waited_on_peer += self.lapped - self.stages[-1].start

    def add_stage(self, name: StageName, start: float) -> None:
        self.stages += (Stage(name, start, self.elapsed()),)

    def on_head(self, status: int, headers: bytes) -> None:
        self.status, self.headers, self.began = status, headers, self.books.now() - self.arrived

    def on_done(self) -> None:
        self.ended = self.books.now() - self.arrived
        if self.has_left and self.bill is not None and self.bill.has_sent_its_ending():
            self.has_left = False  # SDKs hang up on seeing a stream's closing event
        self.release()

    def release(self) -> None:
        self.holds -= 1
        if not self.holds:
            self.books.close(self)


@contextmanager
def lapping(tab: Tab | None, name: StageName) -> Iterator[None]:
    """For a wait on the way to the cache or to a flight. The time before it counts as the cache's."""
    if tab is not None and name != "cache":
        tab.lap("cache")
    try:
        yield
    finally:
        if tab is not None and tab.ended is None:
            tab.lap(name)
