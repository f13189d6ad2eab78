"""What became of each model call. The finish step makes one record, and every observer reads that."""

from collections.abc import Callable, Sequence
from typing import Literal, Protocol

from msgspec import Struct

MAX_RECORDED_NAME = 200

Outcome = Literal["hit", "miss", "collapsed", "bypass"]
StageName = Literal["cache", "similar", "documents", "schema", "peer", "queue", "attempt", "reply"]


class Tokens(Struct, frozen=True, gc=False):
    input: int = 0  # all of it, whether or not the provider had it cached
    cached_input: int = 0
    cache_writes: int = 0
    output: int = 0
    is_estimated: bool = False


NO_TOKENS = Tokens()


class Stage(Struct, frozen=True, gc=False):
    """Times are seconds since the request arrived."""

    name: StageName
    start: float
    end: float
    upstream: str = ""  # this and the rest are an attempt's
    model: str = ""
    status: int = 0  # 0 if no reply came
    span_id: int = 0  # as sent upstream in `traceparent`


class Trace(Struct, frozen=True, gc=False):
    """The caller's `traceparent`, or a new one."""

    trace_id: int
    parent_id: int  # 0 if the caller sent none
    span_id: int
    is_sampled: bool


class Record(Struct, gc=False, kw_only=True):
    request_id: str  # as in `x-warmgate-request-id`
    arrived: float  # on the wall clock
    tenant: str  # empty if the caller was not let in
    key_id: str = ""  # never the key itself
    api: str
    model: str  # as the caller named it, cut to 200 characters
    entry: str  # its name under `models`, so one of few; empty if there is none
    upstream: str = ""
    upstream_model: str = ""
    provider: str = ""
    status: int  # 499 if the caller left before the reply began
    has_failed: bool = False  # also a stream that broke off after its 200
    has_left: bool = False
    is_stream: bool = False
    outcome: Outcome
    detail: str = ""  # a hit's tier, or the reason for a bypass
    errand: str = ""  # for a call of the gateway's own, such as `embedder` or `judge`
    seconds: float
    first_token_seconds: float | None = None  # of a stream
    own_seconds: float = 0.0  # spent in the gateway
    tokens: Tokens = NO_TOKENS  # paid for by this call, so none for a hit
    cost: float | None = 0.0  # in US dollars; None if the model has no price
    saved_tokens: int = 0
    saved_cost: float = 0.0
    saved_seconds: float = 0.0
    stages: Sequence[Stage] = ()
    trace: Trace | None = None
    request: bytes | None = None  # only if an observer `wants_prompts`
    # Where no observer `wants_each`, like hits come as one record. Its id and arrival are the last one's, and
    # its figures are their mean: multiply them by this.
    count: int = 1


class Observer(Protocol):
    wants_each: bool
    wants_prompts: bool

    def observe(self, records: Sequence[Record]) -> None:
        """Called on the event loop, a few times a second and more often under load. It must not block."""


class Recorder:
    """Hands finished records to whoever has asked for them."""

    def __init__(self) -> None:
        self.trace_share: float | None = None  # of calls that bring no decision; None while tracing is off
        self.is_observed = self.wants_each = self.wants_prompts = False
        self.before_flush: Callable[[], None] = lambda: None  # adds what has only been tallied
        self._observers: list[Observer] = []
        self._waiting: list[Record] = []

    def subscribe(self, observer: Observer) -> None:
        """Again, if its wishes have changed."""
        self.unsubscribe(observer)
        self._observe_with([*self._observers, observer])

    def unsubscribe(self, observer: Observer) -> None:
        self.flush()
        self._observe_with([each for each in self._observers if each is not observer])

    def add(self, record: Record) -> None:
        self._waiting.append(record)

    def flush(self) -> None:
        """For whoever is about to report, so that nothing finished is missing."""
        self.before_flush()
        records, self._waiting = self._waiting, []
        for observer in self._observers if records else ():
            observer.observe(records)

    def check_deadlines(self, now: float) -> None:
        self.flush()

    def _observe_with(self, observers: list[Observer]) -> None:
        self._observers, self.is_observed = observers, bool(observers)
        self.wants_each = any(each.wants_each for each in observers)
        self.wants_prompts = any(each.wants_prompts for each in observers)
