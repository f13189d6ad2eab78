"""Works out, before any upstream is called, what a request's answer will be held to."""

import asyncio
from functools import partial

from msgspec import Raw

from warmgate.core.config.schema import Config
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.dialects.translation.requests.raw_objects import Members, encoded
from warmgate.pipeline.call import Call, Checking
from warmgate.routing.models import ModelTable
from warmgate.routing.plans import Plan
from warmgate.routing.routes import Route
from warmgate.structured.contracts import Contract, Contracts, compile_contract, digest_of
from warmgate.structured.demands import VLLM_FIELDS, demanding_fields
from warmgate.structured.schemas import Library

MAX_COMPILING = 64


class Terms:
    def __init__(self, config: Config, models: ModelTable) -> None:
        folder = config.structured.schemas
        self._library = None if folder is None else Library(folder)
        self._asserts_formats = config.structured.formats
        self._models = models
        self._contracts = Contracts()
        self._compiling: dict[bytes, asyncio.Future[Contract]] = {}

    def contract_for(self, call: Call) -> Contract | asyncio.Future[Contract] | None:
        """A schema that is new is compiled on a thread. Raises ApiError, and so may the future."""
        assert call.envelope is not None
        if not (fields := demanding_fields(call.ticket.dialect.api, call.envelope.fields)):
            return None
        digest = digest_of(call.ticket.tenant, fields)
        return self._contracts.get(digest) or self._compiling.get(digest) or self._compile(digest, fields)

    def apply(self, call: Call, contract: Contract, route: Route) -> None:
        envelope, settings, wishes = call.envelope, route.structured, call.ticket.wishes
        assert envelope is not None
        if contract.text is None and not contract.tools:
            return
        if contract.fields:
            call.envelope = _restated(envelope, contract, route)
        retries = settings.retries if wishes.retries is None else min(wishes.retries, settings.retries)
        if not call.may_be_copied and call.ticket.dialect.has_side_effects(envelope):
            retries = 0
        is_live = call.stream and (wishes.stream or settings.stream) == "live"
        stronger = None if settings.retry_model is None else self._stronger(call, settings.retry_model)
        call.checking = Checking(contract, retries, is_live, stronger)

    def _compile(self, digest: bytes, fields: Members) -> asyncio.Future[Contract]:
        if len(self._compiling) >= MAX_COMPILING:
            message = f"{MAX_COMPILING} new schemas are waiting to be compiled."
            raise ApiError(503, "overloaded", message, headers=b"retry-after: 1\r\n")
        # A field is a view of its whole request, which a kept contract must not hold on to.
        copies = {name: raw.copy() for name, raw in fields.items()}
        compiling = asyncio.get_running_loop().run_in_executor(
            None, compile_contract, copies, self._library, self._asserts_formats
        )
        self._compiling[digest] = compiling
        compiling.add_done_callback(partial(self._keep, digest))
        return compiling

    def _keep(self, digest: bytes, compiled: asyncio.Future[Contract]) -> None:
        del self._compiling[digest]
        if not compiled.cancelled() and compiled.exception() is None:
            self._contracts.add(digest, compiled.result())

    def _stronger(self, call: Call, name: str) -> tuple[Plan, Raw] | None:
        found = self._models.resolve(model := encoded(name))
        plan = (found if isinstance(found, Route) else next(found.routes())).plans.get(call.ticket.dialect)
        return None if plan is None else (plan, model)


def _restated(envelope: Envelope, contract: Contract, route: Route) -> Envelope:
    """vLLM's own fields go on only to what may be vLLM."""
    upstreams = (target.upstream for target in route.reach.targets())
    may_be_vllm = all(each.provider.may_be_vllm and "chat" in each.apis for each in upstreams)
    left_out = VLLM_FIELDS if "response_format" in contract.fields and not may_be_vllm else ()
    fields = {name: raw for name, raw in (envelope.fields | contract.fields).items() if name not in left_out}
    return Envelope(bytes(encoded(fields)))
