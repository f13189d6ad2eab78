"""A prompt's tokens, estimated where no upstream will count them."""

import msgspec

from warmgate.core.config.schema import Api
from warmgate.core.errors import ApiError
from warmgate.core.exchange import Headers
from warmgate.pipeline.attempt import Attempt, Owner
from warmgate.pipeline.responder import JSON
from warmgate.pipeline.wordings import Wordings
from warmgate.routing.plans import Target

ESTIMATED = JSON + b"x-warmgate-estimate: true\r\n"
_NO_SUCH_ROUTE = (404, 405, 501)


def estimate(api: Api, wordings: Wordings) -> bytes:
    """The reply's body. Raises ApiError."""
    kind = {"object": "response.input_tokens"} if api == "responses" else {}
    return msgspec.json.encode({**kind, "input_tokens": wordings.tokens()})


class CountingAttempt(Attempt):
    """Many servers speak an API without its route for counting."""

    __slots__ = ("_wordings",)

    def __init__(self, owner: Owner, target: Target) -> None:
        super().__init__(owner, target)
        self._wordings = owner.call.wordings()

    def on_head(self, status: int, headers: Headers) -> None:
        call, owner = self._call, self._owner
        # The tokens of a history that the provider keeps cannot be estimated here.
        if status not in _NO_SUCH_ROUTE or self.target.profile.counts_tokens or call.is_bound:
            super().on_head(status, headers)
            return
        self.transfer.cancel()
        owner.commit(self)
        try:
            body = estimate(call.ticket.dialect.api, self._wordings)
        except ApiError as error:
            owner.fail(error)
        else:
            owner.finish(None, 0)
            self._flight.reply(200, ESTIMATED, body)
