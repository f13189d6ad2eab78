"""Gives a request the documents that it names, before it is keyed.

The key then covers the very text that the model reads, so no answer outlives the passages that it came from.
"""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from types import MappingProxyType
from typing import NamedTuple, TypeVar

from warmgate.core.clock import Clock
from warmgate.core.config.schema import Api
from warmgate.core.envelope import Envelope
from warmgate.core.units import KB
from warmgate.documents.grounding.citations import Sources
from warmgate.documents.grounding.cited_replies import cited_reply
from warmgate.documents.grounding.cited_streams import CitedStream, cited_stream
from warmgate.documents.grounding.file_search import OWN_CALL
from warmgate.documents.grounding.pace import FULL, Pace
from warmgate.documents.grounding.request import Request, input_without_traces
from warmgate.documents.library import Library
from warmgate.pipeline.call import Call, Turn
from warmgate.pipeline.documents.gathering import Gathering
from warmgate.routing.plans import Target
from warmgate.routing.routes import Route

T = TypeVar("T")

_MOST_ON_THE_LOOP = 64 * KB
_MAX_PACES = 1024
# Inside a string these quotes would be escaped.
_SIGNS: Mapping[Api, tuple[bytes, ...]] = MappingProxyType(
    {
        "chat": (b'"file',),
        "responses": (b'"input_file"', b'"file_search', b'"file_citation"', b'"%b' % OWN_CALL.encode()),
        "messages": (b'"document',),
    }
)
_MARKS = b"x-warmgate-documents: whole=%d, passages=%d, warnings=%d\r\n"


class Citing(NamedTuple):
    """Edits one caller's reply."""

    api: Api
    sources: Sources
    marks: bytes
    on_first_content: Callable[[], None]

    def head(self, headers: bytes) -> bytes:
        if b"; fwd=" in headers:
            self.on_first_content()
        return headers + self.marks

    def whole(self, headers: bytes, body: bytes) -> bytes:
        return cited_reply(self.api, body, self.sources)

    def stream(self, headers: bytes) -> CitedStream:
        return cited_stream(self.api, self.sources)


class Grounded(NamedTuple):
    citing: Citing
    revision: bytes


class Grounder:
    def __init__(self, library: Library, clock: Clock) -> None:
        self._library = library
        self._now = clock.monotonic
        self._paces: dict[str, Pace] = {}
        self._find: Callable[[bytes, bytes], int] | None = None
        if find_spec("stringzilla"):  # it comes with the extra, and scans a long request ten times as fast
            from stringzilla import find

            self._find = find

    def may_be_needed(self, call: Call, route: Route, body: bytes) -> bool:
        if route.retrieval.stores:
            return True
        if (find := self._find) is not None:
            for sign in _SIGNS[call.ticket.dialect.api]:
                if find(body, sign) >= 0:
                    return True
        return False

    async def ground(self, call: Call, route: Route) -> Grounded | None:
        """Rewrites the call's envelope, unless it needs no document. Raises ApiError."""
        envelope, api, settings = call.envelope, call.ticket.dialect.api, route.retrieval
        assert envelope is not None
        is_large = sum(map(len, envelope.fields.values())) > _MOST_ON_THE_LOOP
        request = await _run(partial(Request, api, envelope, _reads_inline(route, api)), is_large)
        if not (request.attachments or request.search or request.has_traces or settings.stores):
            return None
        pace = self._pace_of(route)
        step = FULL if pace is None else pace.step
        gathered = await Gathering(self._library, call.ticket.tenant, request, settings, step).gather()
        is_large |= sum(map(len, gathered.in_place.values())) > _MOST_ON_THE_LOOP
        call.envelope = await _run(
            partial(request.rewritten, gathered.in_place, gathered.before_question), is_large
        )
        call.quotes_documents = True
        if api == "responses":  # so that a history kept here holds no document's text
            call.turn = turn = call.turn or _turn_of(envelope)
            if request.has_traces:
                items = await _run(partial(input_without_traces, turn.input), is_large)
                call.turn = turn._replace(input=items)
        arrived = call.arrived

        def observe() -> None:
            if pace is not None:
                pace.observe(step, self._now() - arrived)

        marks = _MARKS % (gathered.whole, gathered.passages, gathered.warnings)
        return Grounded(Citing(api, gathered.sources, marks, observe), gathered.revision)

    def _pace_of(self, route: Route) -> Pace | None:
        if (goal := route.retrieval.latency_goal) is None:
            return None
        if len(self._paces) >= _MAX_PACES:
            self._paces.clear()
        return self._paces.setdefault(route.reach.name, Pace(goal))


async def _run(work: Callable[[], T], is_large: bool) -> T:
    return await asyncio.to_thread(work) if is_large else work()


def _turn_of(envelope: Envelope) -> Turn:
    return Turn(None, bytes(envelope.fields.get("input", b"[]")))


def _reads_inline(route: Route, api: Api) -> bool:
    if route.retrieval.read_files != "auto":
        return route.retrieval.read_files == "always"
    return not all(_reads_files(target, api) for target in route.reach.stages[0].targets.values())


def _reads_files(target: Target, api: Api) -> bool:
    spoken = target.upstream.apis
    called = api if api in spoken else "chat" if "chat" in spoken else spoken[0]
    return target.profile.toward(called).files
