"""Begins an attempt in the way that its target needs."""

from types import MappingProxyType

from warmgate.core.envelope import Envelope
from warmgate.dialects.translation.requests import with_cache_breakpoints, without_encrypted, without_sealed
from warmgate.pipeline.accounts.asked_usage import UsageTaker, asking_for_usage
from warmgate.pipeline.attempt import Attempt, Owner
from warmgate.pipeline.call import Call
from warmgate.pipeline.counting import CountingAttempt
from warmgate.pipeline.lifting import LiftingAttempt
from warmgate.pipeline.structured.asking import is_better_translated, prompted, takes_format
from warmgate.pipeline.translating import WAY, TranslatedAttempt
from warmgate.routing.plans import Passage, Target

_KINDS: MappingProxyType[Passage, type[Attempt]] = MappingProxyType(
    {Passage.COUNTED: CountingAttempt, Passage.LIFTED: LiftingAttempt}
)


def send(owner: Owner, target: Target) -> Attempt:
    """Raises ApiError, with nothing sent, if the request cannot be written for this target."""
    envelope, passage = owner.call.envelope, target.passage
    if envelope is None:
        return Attempt(owner, target).send(b"")
    checking, api, marks = owner.call.checking, owner.call.ticket.dialect.api, b""
    if checking and passage is not Passage.TRANSLATED and not takes_format(target, api, checking.contract):
        if is_better_translated(owner.call, target):
            passage = Passage.TRANSLATED
        else:
            envelope, marks = prompted(target, api, checking.contract, envelope), WAY + b"prompt\r\n"
    elif passage is Passage.UNTOUCHED and owner.call.issuers is None:
        return _send(Attempt(owner, target), owner.call, envelope)
    if passage is Passage.TRANSLATED:
        return TranslatedAttempt(owner, target, envelope)
    attempt = _KINDS.get(passage, Attempt)(owner, target)
    attempt.marks += marks
    readable = _readable_by(target, owner.call, envelope)
    if readable is not envelope:
        attempt.marks += _dropped_mark(envelope, readable)
    if (
        target.profile.cache_breakpoints
        and passage is not Passage.COUNTED
        and api == "messages"
        and (marked := with_cache_breakpoints(readable))
    ):
        readable = Envelope(marked)
    return _send(attempt, owner.call, readable)


def _send(attempt: Attempt, call: Call, envelope: Envelope) -> Attempt:
    target = attempt.target
    may_splice = call.stream and type(attempt) is Attempt
    if (
        call.stream
        and call.bill is not None
        and call.bill.reservation is not None
        and call.ticket.dialect.api == "chat"
        and target.profile.stream_usage
        and (asking := asking_for_usage(envelope, target.model)) is not None
    ):
        attempt.splices_unless = b'"usage"' if may_splice else None
        return attempt.send(asking, UsageTaker(attempt))
    attempt.splices_unless = b"" if may_splice else None
    return attempt.send(envelope.body(target.model))


def _readable_by(target: Target, call: Call, envelope: Envelope) -> Envelope:
    """The same envelope, unless it holds reasoning that is another upstream's."""
    if (unsealed := without_sealed(call.ticket.dialect.api, envelope)) is not None:
        envelope = Envelope(unsealed)
    if call.issuers:
        foreign = {name for name, issuer in call.issuers.items() if issuer != target.upstream.name}
        if (stripped := without_encrypted(envelope, foreign)) is not None:
            envelope = Envelope(stripped)
    return envelope


def _dropped_mark(given: Envelope, sent: Envelope) -> bytes:
    changed = (
        name
        for name in ("thinking", "context_management")
        if bytes(given.fields.get(name, b"")) != bytes(sent.fields.get(name, b""))
    )
    return f"x-warmgate-dropped: {', '.join(['reasoning_history', *changed])}\r\n".encode()
