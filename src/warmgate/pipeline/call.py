"""One request on its way to an upstream."""

from collections.abc import Sequence

from msgspec import Struct

from warmgate.access.callers import Allowance
from warmgate.cache.controls import Controls
from warmgate.core.envelope import Envelope
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.dialect import Dialect
from warmgate.routing.models import Route, Target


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


class Call(Struct):
    ticket: Ticket
    targets: tuple[Target, ...]
    envelope: Envelope | None
    stream: bool
    arrived: float
    leaves_objects: bool = False  # so the reply's ids must be recorded
    key: bytes | None = None  # set if the answer may be stored
    conversations: Sequence[ProviderId] = ()  # which become the tenant's once the upstream accepts them


class KeyedCall(Struct):
    """A call whose answer may be stored."""

    call: Call
    key: bytes
    key_header: bytes
    route: Route
    controls: Controls
    request_bytes: int
    vectors: int = 0  # that a whole answer holds, if it is known
