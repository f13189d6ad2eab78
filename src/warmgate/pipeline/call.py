"""One request on its way to an upstream."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from warmgate.access.callers import Allowance
from warmgate.cache.controls import Controls
from warmgate.core.envelope import Envelope
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.dialect import Dialect
from warmgate.dialects.translation.terms import ReplyTerms
from warmgate.pipeline.accounts.bill import Bill
from warmgate.pipeline.accounts.tab import Tab
from warmgate.pipeline.wordings import Wordings
from warmgate.routing.plans import Plan
from warmgate.routing.routes import Route
from warmgate.structured.contracts import Contract
from warmgate.structured.wishes import NO_WISHES, Wishes


class Ticket(Struct, frozen=True):
    """What follows from a request's head alone."""

    dialect: Dialect
    tenant: str
    method: bytes
    path: bytes  # below /v1
    query: bytes
    headers: bytes  # that go upstream
    scope: bytes = b""  # the head's part of a cache key
    controls: Controls | None = None
    allowance: Allowance | None = None
    session: bytes | None = None
    rank: int = 1  # its class in a queue
    generation: int = 0  # of the configuration that it was made under
    wishes: Wishes = NO_WISHES
    key_id: str = ""
    traceparent: bytes = b""
    tracestate: bytes = b""  # as a header's line
    errand: str = ""  # what a call of the gateway's own is for


class Turn(NamedTuple):
    """What a Responses call adds to a history that the gateway keeps."""

    previous: str | None
    input: bytes

    def echoed_in(self, terms: ReplyTerms) -> ReplyTerms:
        previous = Raw(msgspec.json.encode(self.previous))
        return msgspec.structs.replace(terms, echo={**terms.echo, "previous_response_id": previous})


class Checking(Struct, frozen=True):
    """What an answer is held to, and what follows if it fails."""

    contract: Contract
    retries: int
    is_live: bool  # a stream that is passed on as it comes
    stronger: tuple[Plan, Raw] | None  # for the retries, with its model's name


class Call(Struct):
    ticket: Ticket
    plan: Plan
    envelope: Envelope | None
    stream: bool
    arrived: float
    tab: Tab | None = None  # None for a call on a stored object, which asks no model
    bill: Bill | None = None  # once it has a flight of its own
    leaves_objects: bool = False  # so the reply's ids must be recorded
    key: bytes | None = None  # set if the answer may be stored
    conversations: Sequence[ProviderId] = ()  # which become the tenant's once the upstream accepts them
    is_bound: bool = False  # to the upstream that issued something in it
    may_be_copied: bool = True  # as a hedge or to a shadow; not if it changes anything at the provider
    request: Wordings | None = None  # once a target has needed the envelope read
    turn: Turn | None = None  # set if the gateway has filled in the history
    leaves_turn: bool = False  # the gateway keeps its Response
    # The upstream behind each piece of encrypted reasoning, by id, where some may not be the target.
    issuers: Mapping[str, str] | None = None
    checking: Checking | None = None
    quotes_documents: bool = False  # so its answer must go when a file does

    def wordings(self) -> Wordings:
        if self.request is None:
            assert self.envelope is not None
            self.request = Wordings(self.ticket.dialect.api, self.envelope, self.checking is not None)
        return self.request


class KeyedCall(Struct):
    """A call whose answer may be stored."""

    call: Call
    key: bytes
    key_header: bytes
    route: Route
    controls: Controls
    request_bytes: int
    vectors: int = 0  # that a whole answer holds, if it is known
