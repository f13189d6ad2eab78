"""Begins an attempt in the way that its target needs."""

from warmgate.core.envelope import Envelope
from warmgate.dialects.translation.requests import with_cache_breakpoints, without_sealed
from warmgate.pipeline.attempt import Attempt, Owner
from warmgate.pipeline.counting import CountingAttempt
from warmgate.pipeline.translating import TranslatedAttempt
from warmgate.routing.plans import Passage, Target


def send(owner: Owner, target: Target) -> Attempt:
    """Raises ApiError, with nothing sent, if the request cannot be written for this target."""
    envelope, passage = owner.call.envelope, target.passage
    if envelope is None:
        return Attempt(owner, target).send(b"")
    if passage is Passage.UNTOUCHED:
        return Attempt(owner, target).send(envelope.body(target.model))
    if passage is Passage.TRANSLATED:
        return TranslatedAttempt(owner, target, envelope)
    api = owner.call.ticket.dialect.api
    if (unsealed := without_sealed(api, envelope)) is not None:
        envelope = Envelope(unsealed)
    if passage is Passage.COUNTED:
        return CountingAttempt(owner, target).send(envelope.body(target.model))
    if (
        api == "messages"
        and target.profile.cache_breakpoints
        and (marked := with_cache_breakpoints(envelope))
    ):
        envelope = Envelope(marked)
    return Attempt(owner, target).send(envelope.body(target.model))
