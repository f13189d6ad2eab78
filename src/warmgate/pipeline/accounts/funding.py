"""In a cluster, a call may find that its node has leased too little to pay for it.

Nothing has been sent then, and no flight begun. The refusal is held back, the reservation is fetched, and the
request takes its way again, on which it may yet find an answer or a flight to join.
"""

from collections.abc import Callable

from warmgate.access.callers import UnfundedError
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Exchange
from warmgate.core.records import NO_TOKENS
from warmgate.pipeline.accounts.tab import Tab, lapping
from warmgate.pipeline.responder import Responder

_MOST_RETURNS = 2  # a batch of embeddings may be asked twice

Serve = Callable[[Exchange, Tab], None]


def fundable(caller: Exchange, serve: Serve, responder: Responder) -> Exchange:
    body, caller.body = caller.body, b""
    caller.watcher = front = _Fundable(caller.head, body, caller, body, serve, responder)
    front.tab, caller.tab, front.congested = caller.tab, None, caller.congested
    return front


class _Fundable(Exchange):
    caller: Exchange
    request: bytes
    serve: Serve
    responder: Responder
    _returns: int = 0

    def respond(self, status: int, headers: bytes, body: bytes) -> None:
        tab = self.tab
        if isinstance(tab, Tab) and isinstance(tab.funding, UnfundedError) and self._returns < _MOST_RETURNS:
            need, tab.funding, self.watcher = tab.funding, None, None
            self._returns += 1
            self.responder.defer(self, self._fund_and_serve(tab, need))
        elif not self.done:
            self._hand_over()
            self.done, self.watcher = True, None
            self.caller.respond(status, headers, body)

    def start(self, status: int, headers: bytes) -> None:
        self._hand_over()
        self.caller.start(status, headers)
        self.congested = self.caller.congested

    def write(self, chunk: bytes) -> None:
        self.caller.write(chunk)
        self.congested = self.caller.congested

    def end(self) -> None:
        self.done, self.watcher = True, None
        self.caller.end()

    def abort(self) -> None:
        self._hand_over()
        self.done, self.watcher = True, None
        self.caller.abort()

    def release_body(self) -> None:
        self.caller.release_body()

    def on_drain(self) -> None:
        self.mark_drained()

    def on_leave(self) -> None:
        self._free_funding()
        self.mark_left()

    def _hand_over(self) -> None:
        """The reply begins, and the tab is to hear how the caller takes it."""
        self._free_funding()
        if self.caller.done:
            self.mark_left()
        elif self.tab is not None:
            self.caller.tab, self.tab = self.tab, None

    def _free_funding(self) -> None:
        self.request = b""
        if isinstance(tab := self.tab, Tab) and (funding := tab.funding) is not None:
            tab.funding = None
            if not isinstance(funding, ApiError):
                funding.settle(NO_TOKENS, 0.0)

    async def _fund_and_serve(self, tab: Tab, need: UnfundedError) -> None:
        leased = None if tab.ticket.allowance is None else tab.ticket.allowance.leased
        assert leased is not None
        with lapping(tab, "cache"):
            try:
                tab.funding = await leased.reserve(need, self)
            except ApiError as error:
                tab.funding = error
        if not self.done:
            self.body = self.request
            self.serve(self, tab)
