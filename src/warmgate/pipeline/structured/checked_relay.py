"""Carries a call whose answer must fit a schema, through as many attempts as it is allowed.

- Each attempt is an ordinary relay, with its own failover, that writes into a `Screen`.
- A live stream is passed on as it is checked, so a violation ends it. Anything else is held, and asked again.
- Only an answer that was found valid is reported as one that may be stored.
"""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from warmgate.core.errors import ApiError
from warmgate.core.units import KB, format_size
from warmgate.dialects.dialect import upstream_error
from warmgate.dialects.sse import event_data
from warmgate.dialects.token_counts import estimate_input
from warmgate.pipeline.attempt import MAX_HELD_REPLY, UNBUFFERED
from warmgate.pipeline.call import Call
from warmgate.pipeline.flight import Flight
from warmgate.pipeline.long_requests import is_laborious, translate_ahead
from warmgate.pipeline.relay_context import Answer, OnFinish, RelayContext
from warmgate.pipeline.structured.delivery import Delivery
from warmgate.pipeline.structured.screen import Screen
from warmgate.structured.corrections import corrected_request, invalid_output
from warmgate.structured.demands import offers_tools
from warmgate.structured.replies import checked_reply, object_in
from warmgate.structured.streams import STREAM_CHECKS, StreamCheck
from warmgate.structured.usage import (
    Usage,
    reply_with_more_usage,
    stream_with_more_usage,
    summed,
    usage_in,
    usage_in_stream,
    with_estimates,
)
from warmgate.structured.verdicts import Ending, Findings, ViolationError

# About a millisecond's work.
_MOST_ON_THE_LOOP = 64 * KB
# What an upstream says of a request that it will not take, such as one that a correction has made too long.
_REFUSALS = (400, 413, 422)

Send = Callable[[Call, Flight, OnFinish], None]


class CheckedRelay:
    __slots__ = (
        *("_answer", "_api", "_call", "_check", "_checking", "_delivery", "_given", "_headers", "_held"),
        *("_is_wanted", "_may_call", "_on_finish", "_input_estimate", "_room", "_screen", "_send", "_spent"),
        *("_replied_at", "_tokens", "_violations", "flight"),
    )

    def __init__(
        self, context: RelayContext, call: Call, flight: Flight, on_finish: OnFinish | None, send: Send
    ) -> None:
        assert call.checking is not None
        assert call.envelope is not None
        self.flight = flight
        self._call, self._checking, self._api = call, call.checking, call.ticket.dialect.api
        self._may_call = offers_tools(self._api, call.envelope.fields)
        self._input_estimate = estimate_input(call.envelope.body()) if call.stream else 0
        self._on_finish, self._send = on_finish, send
        self._delivery = Delivery(context, call, flight)
        self._violations: list[ViolationError] = []
        self._spent: Usage = {}
        self._tokens = 0
        self._is_wanted = True
        self._check: StreamCheck | None = None
        flight.source = self

    def start(self) -> None:
        call = replace(self._call)
        if self._checking.is_live:
            self._call.envelope = self._call.request = None  # it is never sent again
        self._attempt(call)

    # What the flight asks

    def pause(self) -> None:
        if self._screen.source is not None:
            self._screen.source.pause()

    def resume(self) -> None:
        if self._screen.source is not None:
            self._screen.source.resume()

    def abandon(self) -> None:
        self._is_wanted = False
        if self._screen.source is not None:
            self._screen.source.abandon()

    def stop(self, error: ApiError) -> None:
        self._is_wanted = False
        if self._screen.source is not None:
            self._screen.source.stop(error)

    # What an attempt's screen reports

    def on_reply(self, status: int, headers: bytes, body: bytes) -> None:
        self._headers, self._replied_at = headers, self._delivery.now()
        if status in _REFUSALS and self._violations:
            self._give_up()
        elif not 200 <= status < 300:
            self._finish(None if self._violations else self._answer)
            self._delivery.reply(status, headers, body)
        elif len(body) <= _MOST_ON_THE_LOOP:
            self._conclude_reply(body, self._check_reply(body))
        else:
            checking = asyncio.get_running_loop().run_in_executor(None, self._check_reply, body)
            checking.add_done_callback(lambda done: self._conclude_reply(body, done.result()))

    def on_open(self, headers: bytes) -> None:
        self._headers = headers
        if not headers.endswith(UNBUFFERED):
            self._stop_attempt(partial(self._fail, _too_large()))
            return
        self._check = STREAM_CHECKS[self._api](self._checking.contract, self._may_call)
        if self._checking.is_live:
            self._delivery.open(headers, self._delivery.live_marks(headers))

    def on_events(self, events: bytes) -> None:
        if self._checking.is_live and self._check is not None:
            try:
                self._delivery.publish(self._check.feed(events))
            except ViolationError as violation:
                self._delivery.publish(self._check.passed())
                self._violations.append(violation)
                self._stop_attempt(self._after_stream_violation)
        else:
            self._hold(events)

    def on_close(self) -> None:
        if (check := self._check) is None:  # it has only been read on for its usage
            self._after_stream_violation()
            return
        try:
            rest = check.finish()
        except ViolationError as violation:
            self._violations.append(violation)
            self._after_stream_violation()
            return
        if check.findings.ending is Ending.FAILED and not self._checking.is_live:
            self._fail(upstream_error(502, _last_report(self._given)))
            return
        marks, events = self._marks(check.findings), b"".join([*self._held, rest])
        self._delivery.open(self._headers, marks)
        self._delivery.publish(stream_with_more_usage(events, self._spent) if self._spent else events)
        self._finish(self._lasting(check.findings, marks, b"".join(self.flight.chunks)))
        self.flight.close()

    def on_abort(self) -> None:
        self._finish(None)
        self.flight.abort()

    # Attempts

    def _attempt(self, call: Call) -> None:
        self._screen = screen = Screen(self._delivery.now, self)
        self._answer: Answer | None = None
        self._check = None
        self._given: list[bytes] = []
        self._held: list[bytes] = []
        self._room = MAX_HELD_REPLY
        self._headers = b""
        self._send(call, screen, self._note_finish)

    def _note_finish(self, answer: Answer | None, tokens: int) -> None:
        self._answer = answer
        self._tokens += tokens

    def _stop_attempt(self, then: Callable[[], None]) -> None:
        """Its relay is in the middle of a call to this one, so it is stopped a moment later."""
        screen = self._screen
        screen.screener = None

        def stop() -> None:
            if screen.source is not None:
                screen.source.stop(ApiError(422, "invalid_output", "The answer is of no use."))
            then()

        asyncio.get_running_loop().call_soon(stop)

    def _check_reply(self, body: bytes) -> tuple[bytes, Findings] | ViolationError:
        findings = Findings(self._may_call)
        try:
            return checked_reply(self._api, body, self._checking.contract, findings), findings
        except ViolationError as violation:
            return violation.with_traceback(None)

    def _conclude_reply(self, given: bytes, result: tuple[bytes, Findings] | ViolationError) -> None:
        if (tab := self._call.tab) is not None:
            tab.add_stage("schema", self._replied_at - tab.arrived)
        if isinstance(result, ViolationError):
            self._violations.append(result)
            self._try_again(usage_in(given))
            return
        body, findings = result
        if findings.ending is Ending.FAILED:
            self._fail(upstream_error(502, body) if object_in(body) else _unreadable())
            return
        body, marks = reply_with_more_usage(body, self._spent) if self._spent else body, self._marks(findings)
        self._finish(self._lasting(findings, marks, body))
        self._delivery.reply(200, self._headers + marks, body)

    def _hold(self, events: bytes) -> None:
        self._given.append(events)
        self._room -= len(events)
        if self._room < 0:
            self._stop_attempt(partial(self._fail, _too_large()))
        elif (check := self._check) is not None:
            try:
                self._held.append(check.feed(events))
            except ViolationError as violation:
                self._violations.append(violation)
                self._check = None
                if not check.is_ending:
                    self._stop_attempt(self._after_stream_violation)

    def _after_stream_violation(self) -> None:
        usage, text = usage_in_stream(b"".join(self._given)), self._violations[-1].text
        if self._answer is None or not usage:
            usage = with_estimates(self._api, usage, self._input_estimate, text)
        self._try_again(usage)

    def _try_again(self, usage: Usage) -> None:
        call, checking = self._call, self._checking
        self._spent = summed(self._spent, usage)
        if len(self._violations) > checking.retries or not self._is_wanted or call.envelope is None:
            self._give_up()
            return
        plan, model = (call.plan, None) if checking.stronger is None or call.is_bound else checking.stronger
        try:
            envelope = corrected_request(self._api, call.envelope, checking.contract, self._violations, model)
        except ApiError:
            self._give_up()
            return
        retry = replace(call, plan=plan, envelope=envelope, request=None, may_be_copied=False)
        if is_laborious(retry):
            translating = translate_ahead(retry)
            translating.add_done_callback(
                lambda _: self._attempt(retry) if self._is_wanted else self._give_up()
            )
        else:
            self._attempt(retry)

    # Endings

    def _marks(self, findings: Findings) -> bytes:
        return self._delivery.marks(self._headers, findings, len(self._violations) + 1)

    def _lasting(self, findings: Findings, marks: bytes, body: bytes) -> Answer | None:
        if self._answer is None or not (findings.ending.is_checked and self.flight.joinable):
            return None
        return Answer(200, self._answer.headers + marks, body, self._tokens)

    def _give_up(self) -> None:
        violation, attempts = self._violations[-1], len(self._violations)
        self._finish(None, has_failed=True)
        self._delivery.refuse(
            invalid_output(violation, attempts), self._headers, violation, attempts, self._spent
        )

    def _fail(self, error: ApiError) -> None:
        self._finish(None, has_failed=True)
        self._delivery.fail(error)

    def _finish(self, answer: Answer | None, has_failed: bool = False) -> None:
        if has_failed and self._call.bill is not None:
            self._call.bill.has_failed = True
        self._delivery.stop_keeping_alive()
        self._call.envelope = self._call.request = None
        self._violations = []
        if self._on_finish is not None:
            self._on_finish(answer, self._tokens)


def _too_large() -> ApiError:
    message = f"The upstream's answer is over {format_size(MAX_HELD_REPLY)}, the most that can be checked."
    return ApiError(502, "upstream_failed", message)


def _unreadable() -> ApiError:
    return ApiError(502, "upstream_failed", "The upstream's reply is not a JSON object in UTF-8.")


def _last_report(chunks: list[bytes]) -> bytes:
    reports = (data for data in reversed(event_data(b"".join(chunks[-8:]))) if b'"error"' in data)
    return next(reports, b"The upstream's stream failed.")
