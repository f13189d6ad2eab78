"""A request, read once from the caller's API and written for each target. Nothing here does I/O."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

from warmgate.core.config.schema import Api
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.dialects.translation.requests.breakpoints import with_cache_breakpoints
from warmgate.dialects.translation.requests.chat_reader import read_chat
from warmgate.dialects.translation.requests.chat_writer import write_chat
from warmgate.dialects.translation.requests.estimate import estimate_tokens
from warmgate.dialects.translation.requests.losses import UnsupportedError
from warmgate.dialects.translation.requests.messages_reader import read_messages
from warmgate.dialects.translation.requests.messages_writer import write_messages
from warmgate.dialects.translation.requests.model import Request
from warmgate.dialects.translation.requests.reading import Reading
from warmgate.dialects.translation.requests.responses_reader import read_responses
from warmgate.dialects.translation.requests.responses_writer import write_responses
from warmgate.dialects.translation.requests.unsealing import without_encrypted, without_sealed
from warmgate.dialects.translation.requests.writing import Destination, Draft, Written

__all__ = [
    "Destination",
    "Request",
    "UnsupportedError",
    "Written",
    "estimate_tokens",
    "read_request",
    "with_cache_breakpoints",
    "without_encrypted",
    "without_sealed",
    "write_request",
]

_READERS: Mapping[Api, Callable[[Reading], None]] = MappingProxyType(
    {"chat": read_chat, "responses": read_responses, "messages": read_messages}
)
_WRITERS: Mapping[Api, Callable[[Draft], Written]] = MappingProxyType(
    {"chat": write_chat, "responses": write_responses, "messages": write_messages}
)


def read_request(api: Api, envelope: Envelope) -> Request:
    """Raises ApiError, with the field at fault as its `param`."""
    try:
        reading = Reading(api, envelope)
        _READERS[api](reading)
        return reading.finish()
    except RecursionError:
        raise _too_deep() from None


def write_request(request: Request, destination: Destination) -> Written:
    """Raises UnsupportedError where this destination would answer a different question."""
    try:
        return _WRITERS[destination.api](Draft(request, destination))
    except RecursionError:
        raise _too_deep() from None


def _too_deep() -> ApiError:
    return ApiError(400, "nesting_too_deep", "The body is nested too deeply to be translated.")
