"""Keeps a call with the upstream that issued something in it, and refuses another tenant's ids."""

from collections.abc import Sequence

from msgspec.structs import replace

from warmgate.access.owners import Owners
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.core.labels import Selector
from warmgate.core.provider_ids import ProviderId
from warmgate.dialects.issued_reasoning import (
    last_sealer_in,
    latest_encrypted_in,
)
from warmgate.pipeline.call import Call
from warmgate.pipeline.histories import ForgottenError, Histories, is_own
from warmgate.pipeline.purging import Purger
from warmgate.routing.plans import Passage, Target, narrow
from warmgate.routing.routes import Route


def history_in(envelope: Envelope) -> bytes:
    return bytes(envelope.fields.get("messages") or envelope.fields.get("input") or b"")


def prefer_sealer(call: Call, history: bytes) -> None:
    """Sealed reasoning can be left out for another upstream, so its issuer is only tried first."""
    if (name := last_sealer_in(history)) is not None:
        first = narrow(
            call.plan.stages, lambda target: target.upstream.name == name and not target.is_fallback
        )
        call.plan = replace(call.plan, stages=first[:1] + call.plan.stages, arm=None)
        call.may_be_copied = False


def _is_translated_fallback(target: Target) -> bool:
    return target.is_fallback and target.passage is Passage.TRANSLATED


class Bindings:
    def __init__(self, owners: Owners, histories: Histories, purger: Purger) -> None:
        self._owners = owners
        self._histories = histories
        self._purger = purger

    def needs_a_look(self, ids: Sequence[ProviderId]) -> bool:
        return bool(ids) and (self._owners.several_tenants or any(each.is_read for each in ids))

    async def bind(self, call: Call, ids: Sequence[ProviderId], routes: Sequence[Route]) -> Route:
        """The first of `routes` that leads to the issuer, to which the call's plan is narrowed."""
        ids = await self._fill_in_history(call, ids)
        assert call.envelope is not None
        call.conversations = [each for each in ids if each.kind == "conversation"]
        holder = ids and await self._owners.find(ids, call.ticket.tenant)
        issuers = {} if holder else await self._issuers_in(call.envelope)
        # The latest reasoning decides.
        name = holder.upstream if holder else next(iter(issuers.values()), None)
        if name is None:
            return routes[0]
        for route in routes:
            plan = route.plans.get(call.ticket.dialect)
            if plan and (bound := plan.narrowed(lambda target: target.upstream.name == name)):
                if not holder and bound.stages:
                    # If the issuer fails, a translation can do without its reasoning.
                    spare = narrow(plan.stages, _is_translated_fallback)
                    bound = replace(bound, stages=bound.stages + spare)
                call.plan, call.is_bound, call.may_be_copied = bound, True, False
                if len(set(issuers.values())) > 1:
                    call.issuers = issuers
                return route
        if holder:
            message = f"The request continues from the upstream `{name}`, which lacks this model."
            raise ApiError(400, "wrong_upstream", message, param="model")
        call.issuers, call.may_be_copied = issuers, False  # the caller has changed models
        return routes[0]

    async def _issuers_in(self, envelope: Envelope) -> dict[str, str]:
        """The upstream behind each piece of encrypted reasoning that is on record, the latest first."""
        named = list(latest_encrypted_in(history_in(envelope)))
        known = await self._owners.recorded(named) if named else {}
        return {each.id: known[each.id].upstream for each in named if each.id in known}

    async def _fill_in_history(self, call: Call, ids: Sequence[ProviderId]) -> Sequence[ProviderId]:
        """Returns the ids that are a provider's."""
        tenant, own = call.ticket.tenant, [each for each in ids if each.is_read and is_own(each)]
        if own and call.envelope is not None:
            try:
                call.envelope, call.turn = await self._histories.fill_in(call.envelope, own, tenant)
            except ForgottenError as error:
                # Or starting again would be answered from the cache, with the same id.
                known = (await self._owners.recorded([error.named])).get(error.named.id)
                if known is not None and known.tenant == tenant and known.cache_key is not None:
                    await self._purger.purge(Selector(key=known.cache_key))
                raise
        return [each for each in ids if not is_own(each)]
