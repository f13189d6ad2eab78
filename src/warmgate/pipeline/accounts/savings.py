"""What a stored answer would have cost, had it been asked for again."""

from warmgate.cache.entries import Entry
from warmgate.core.records import NO_TOKENS, Tokens
from warmgate.dialects.token_counts import (
    SAMPLE_BYTES,
    estimate_input,
    estimate_streamed,
    estimate_written,
    reported_in_reply,
    reported_in_stream,
)
from warmgate.pipeline.call import Call, KeyedCall
from warmgate.routing.plans import Target
from warmgate.routing.routes import Route


def tokens_of(call: Call, entry: Entry) -> Tokens:
    body, dialect = entry.body, call.ticket.dialect
    if entry.status != 200 or dialect.counts_tokens or call.envelope is None:
        return NO_TOKENS
    if (tokens := reported_in_stream(body) if call.stream else reported_in_reply(body)) is not NO_TOKENS:
        # Only a first call pays for writing to the provider's own cache.
        return Tokens(tokens.input, tokens.cached_input, 0, tokens.output) if tokens.cache_writes else tokens
    output = estimate_streamed(body[:SAMPLE_BYTES], len(body)) if call.stream else estimate_written(body)
    return Tokens(estimate_input(call.envelope.body()), 0, 0, output * dialect.generates, True)


def author_of(route: Route, headers: bytes) -> Target | None:
    """The target that a stored answer's headers name or, if that one is gone, the model's first."""
    targets = route.reach.stages[0].targets.values()
    for target in targets:
        if len(targets) == 1 or headers.find(target.marks) >= 0:
            return target
    return next(iter(targets), None)


def note_hit(keyed: KeyedCall, entry: Entry) -> None:
    if (tab := keyed.call.tab) is not None:
        tab.saved, tab.target = tokens_of(keyed.call, entry), author_of(keyed.route, entry.headers)
