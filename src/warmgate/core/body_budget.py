"""One bound on the memory of all the large request bodies under way."""

from warmgate.core.errors import ApiError
from warmgate.core.units import KB, format_size

# Smaller bodies are not counted: the limit on connections bounds them.
SMALL_BODY_BYTES = 256 * KB


class BodyBudget:
    def __init__(self, max_body: int, max_total: int) -> None:
        self.max_body = max_body
        self._max_total = self._room = max(max_total, max_body)

    def take(self, size: int) -> None:
        if size > self._room:
            message = f"Request bodies under way take {format_size(self._max_total)} (`limits.body_memory`)."
            raise ApiError(503, "overloaded", message, headers=b"retry-after: 1\r\n")
        self._room -= size

    def give_back(self, size: int) -> None:
        self._room += size

    def check_size(self, size: int) -> None:
        if size > self.max_body:
            message = f"The request body is over the limit of {format_size(self.max_body)} (`limits.body`)."
            raise ApiError(413, "request_too_large", message)
