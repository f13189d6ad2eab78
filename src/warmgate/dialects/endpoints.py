"""The routes that call a model."""

from types import MappingProxyType

from warmgate.core.errors import ApiError
from warmgate.core.exchange import Head
from warmgate.dialects.chat import Chat
from warmgate.dialects.dialect import Dialect
from warmgate.dialects.embeddings import Embeddings
from warmgate.dialects.messages import CountTokens, Messages
from warmgate.dialects.responses import Responses

CHAT = Chat()
MESSAGES = Messages()
RESPONSES = Responses()
EMBEDDINGS = Embeddings()
CONVERSING_APIS = (CHAT.api, RESPONSES.api, MESSAGES.api)

MODEL_ROUTES = MappingProxyType(
    {
        b"/v1" + dialect.path: dialect
        for dialect in (
            CHAT,
            MESSAGES,
            RESPONSES,
            EMBEDDINGS,
            CountTokens(),
            Responses(b"/responses/compact"),
            Responses(b"/responses/input_tokens"),
        )
    }
)


def unknown_url() -> ApiError:
    """For an admin call whose `url` names no model route."""
    routes = ", ".join(path.decode() for path in MODEL_ROUTES)
    return ApiError(400, "invalid_request", f"`url` must be one of {routes}.")


def spoken_by(head: Head) -> Dialect:
    """The dialect in which a caller expects its errors, on any route."""
    if (dialect := MODEL_ROUTES.get(head.path)) is not None:
        return dialect
    return MESSAGES if b"/v1/messages" in head.path or b"anthropic-version" in head.headers else CHAT
