"""The tokens of an attempt that was a stream, or whose reply gave no usage.

A provider charges for what it has begun to answer, and for what a caller did not wait for.
"""

from typing import TYPE_CHECKING

from warmgate.core.records import NO_TOKENS, Tokens

if TYPE_CHECKING:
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
