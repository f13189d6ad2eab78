"""What the audit log is told of requests about stored responses, and about objects that a provider keeps."""

from collections.abc import Callable

from warmgate.core.exchange import Head
from warmgate.pipeline.accounts.books import CALLER_LEFT
from warmgate.pipeline.stored_objects import ObjectRoute


class ObjectRequest:
    """Follows the reply as an exchange's `Notes`, since it may come from an upstream much later."""

    def __init__(
        self, note: Callable[[str, str, str, int], None], head: Head, route: ObjectRoute, tenant: str
    ) -> None:
        self._note, self._head, self._route, self._tenant = note, head, route, tenant
        self._status = CALLER_LEFT
        self.has_left = self.is_broken = False

    def on_head(self, status: int, headers: bytes) -> None:
        self._status = status

    def on_done(self) -> None:
        # A path that was refused may have a key where an id belongs.
        path = self._head.path.decode("latin-1") if self._status < 400 else self._route.path_without_ids()
        self._note(self._tenant, self._head.method.decode(), path, self._status)
