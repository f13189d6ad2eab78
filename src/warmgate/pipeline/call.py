"""One request on its way to an upstream."""

from collections.abc import Sequence

from warmgate.core.envelope import Envelope
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.dialect import Dialect
from warmgate.routing.models import Target


class Call:
    __slots__ = (
        "conversations",
        "dialect",
        "envelope",
        "headers",
        "key",
        "leaves_objects",
        "method",
        "path",
        "query",
        "stream",
        "targets",
        "tenant",
    )

    def __init__(
        self,
        dialect: Dialect,
        tenant: str,
        targets: tuple[Target, ...],
        query: bytes,
        headers: bytes,
        envelope: Envelope | None,
        stream: bool,
    ) -> None:
        self.dialect = dialect
        self.tenant = tenant
        self.targets = targets
        self.query = query
        self.headers = headers
        self.envelope = envelope
        self.stream = stream
        self.leaves_objects = envelope is None or dialect.leaves_objects(envelope)
        self.method = b"POST"
        self.path = dialect.path
        self.key: bytes | None = None  # set if the answer may be stored
        self.conversations: Sequence[
            ProviderId
        ] = ()  # which become the tenant's once the upstream accepts them
