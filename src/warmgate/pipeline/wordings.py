"""One call's request in the words of each target that does not speak its API."""

from contextlib import suppress

from warmgate.core.config.schema import Api
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.dialects.dialect import Dialect
from warmgate.dialects.endpoints import CHAT, MESSAGES, RESPONSES
from warmgate.dialects.translation.blocks import Reasoning
from warmgate.dialects.translation.requests import (
    Destination,
    Request,
    UnsupportedError,
    Written,
    estimate_tokens,
    read_request,
    write_request,
)
from warmgate.routing.plans import Passage, Target

Wording = tuple[Dialect, Written]


class Wordings:
    __slots__ = ("_ahead", "_api", "_envelope", "_is_checked", "_request", "_tokens")

    def __init__(self, api: Api, envelope: Envelope, is_checked: bool) -> None:
        self._api = api
        self._is_checked = is_checked
        self._envelope = envelope
        self._request: Request | ApiError | None = None
        self._ahead: dict[Target, Wording | ApiError] = {}
        self._tokens: int | None = None

    def written_for(self, target: Target) -> Wording:
        """Raises ApiError if none of the target's APIs can say what the caller did."""
        wording = self._ahead.get(target) or self._write(target)
        if isinstance(wording, ApiError):
            raise _anew(wording)
        return wording

    def tokens(self) -> int:
        """An estimate. Raises ApiError."""
        if self._tokens is None:
            self._tokens = estimate_tokens(self._read())
        return self._tokens

    def work_ahead(self, targets: list[Target]) -> None:
        """For a thread. With no targets, the tokens are wanted. A refusal waits to be asked for."""
        with suppress(ApiError):
            if not targets or targets[0].passage is Passage.COUNTED:
                self.tokens()
                return
            blocks = (block for turn in self._read().turns for block in turn.blocks)
            opaques = (block.opaque for block in blocks if isinstance(block, Reasoning))
            issuers = {opaque.issuer for opaque in opaques if opaque and opaque.payload}
            # Replicas share one wording, but for those that are returned their own reasoning.
            shared: dict[object, Wording | ApiError] = {}
            for target in targets:
                upstream = target.upstream
                kind = upstream.apis, target.name, target.profile, upstream.name in issuers and upstream.name
                self._ahead[target] = shared[kind] = shared.get(kind) or self._write(target)

    def _read(self) -> Request:
        if self._request is None:
            try:
                self._request = read_request(self._api, self._envelope)
            except ApiError as error:
                self._request = _anew(error)
        if isinstance(self._request, ApiError):
            raise _anew(self._request)
        return self._request

    def _write(self, target: Target) -> Wording | ApiError:
        request, refusals = self._read(), []
        for dialect in _by_preference(target):
            destination = Destination(
                dialect.api, target.upstream.name, target.name, target.profile, self._is_checked
            )
            try:
                return dialect, write_request(request, destination)
            except UnsupportedError as refusal:
                refusals.append(_anew(refusal))
        return refusals[0]


def _anew(error: ApiError) -> ApiError:
    """One that is kept with its traceback would hold the whole request until the next garbage collection."""
    return ApiError(error.status, error.code, error.message, param=error.param)


def _by_preference(target: Target) -> list[Dialect]:
    """Chat is what most servers do best, but only Responses carries OpenAI's reasoning from turn to turn."""
    order = (RESPONSES, CHAT, MESSAGES) if target.profile.encrypted_reasoning else (CHAT, RESPONSES, MESSAGES)
    return [dialect for dialect in order if dialect.api in target.upstream.apis]
