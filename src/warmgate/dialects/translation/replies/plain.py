"""A reply that came whole."""

from msgspec import Struct

from warmgate.dialects.dialect import Verdict
from warmgate.dialects.translation.replies.answer import Answer
from warmgate.dialects.translation.replies.apis import APIS
from warmgate.dialects.translation.replies.errors import restated
from warmgate.dialects.translation.replies.reader import ReportedError, too_deep
from warmgate.dialects.translation.replies.reply import Events
from warmgate.dialects.translation.terms import ReplyTerms


class Translated(Struct, frozen=True):
    body: bytes
    is_faithful: bool  # it ended well by the upstream's own rule, and nothing was lost
    dropped: tuple[str, ...] = ()
    # For a Responses caller
    response_id: str | None = None
    output: bytes | None = None
    status: int = 200  # or the one that suits the error which the upstream's 200 held


def translate_reply(body: bytes, terms: ReplyTerms) -> Translated:
    """Raises ApiError for a reply that cannot be read."""
    try:
        return _translated(body, terms)
    except RecursionError:
        raise too_deep() from None


def _translated(body: bytes, terms: ReplyTerms) -> Translated:
    upstream, caller = APIS[terms.upstream_api], APIS[terms.caller_api]
    writer = caller.writer(terms)
    answer = Answer(writer, Events())
    try:
        upstream.reader(answer).read_body(body)
    except ReportedError as reported:
        error = restated(reported.report, terms)
        return Translated(caller.dialect.error_body(error), False, status=error.status)
    is_faithful = answer.is_intact and upstream.dialect.judge(body).verdict is Verdict.GOOD
    # The caller asked to go without it, so the answer is still faithful.
    dropped = (*answer.dropped, "reasoning") if answer.has_hidden_reasoning else answer.dropped
    return Translated(writer.body(), is_faithful, dropped, writer.response_id, writer.output)
