"""The tokens of an attempt: as its reply reports them, or else estimated.

A provider charges for what it has begun to answer, and for what a caller did not wait for.
"""

from typing import TYPE_CHECKING

from warmgate.core.records import NO_TOKENS, Tokens
from warmgate.dialects.dialect import Dialect
from warmgate.dialects.token_counts import estimate_written, reported_in_reply

if TYPE_CHECKING:
    from warmgate.pipeline.accounts.bill import Bill
    from warmgate.pipeline.attempt import Attempt


def spent_by(attempt: "Attempt", input_estimate: int, unseen_output: int) -> Tokens:
    watch, was_abandoned = attempt.watch, attempt.is_abandoned
    if watch is None:
        was_begun = (attempt.status == 200 and attempt.is_passing_on) or was_abandoned
        return Tokens(input_estimate, is_estimated=True) if was_begun and attempt.status <= 200 else NO_TOKENS
    tracker = watch.tracker
    output = 0 if tracker.ended and attempt.reported(watch).output else watch.estimate_output()
    usage = attempt.reported(watch)
    if unseen_output and not tracker.ended:
        return Tokens(input_estimate, output=max(output, unseen_output), is_estimated=True)
    if usage is NO_TOKENS and not (tracker.has_content or was_abandoned):
        return NO_TOKENS
    if usage.input and usage.output and (tracker.ended or usage.output >= output):
        return usage
    given = usage.input or input_estimate
    return Tokens(given, usage.cached_input, usage.cache_writes, max(usage.output, output), True)


def spent_on_reply(body: bytes, dialect: Dialect, bill: "Bill", reports_failure: bool) -> Tokens:
    """For a whole reply with status 200."""
    if dialect.counts_tokens:
        return NO_TOKENS
    if (tokens := reported_in_reply(body)) is not NO_TOKENS or reports_failure:
        return tokens
    output = estimate_written(body) if dialect.generates else 0
    return Tokens(bill.input_estimate, output=output + bill.unseen_output, is_estimated=True)
