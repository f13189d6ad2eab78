"""A copy of a call, whose answer is dropped."""

from msgspec.structs import replace

from warmgate.core.errors import ApiError
from warmgate.pipeline.attempt import Attempt
from warmgate.pipeline.call import Call
from warmgate.pipeline.flight import Flight
from warmgate.pipeline.relay import Relay
from warmgate.pipeline.relay_context import Answer, RelayContext
from warmgate.pipeline.setbacks import Setback
from warmgate.routing.journey import PLAIN, STREAM
from warmgate.routing.plans import Plan, Shadow, Target


def send_copy(context: RelayContext, call: Call, shadow: Shadow, target: Target) -> None:
    if not call.may_be_copied or call.plan.stages[0].pool.chance() >= shadow.config.share:
        return
    if shadow.in_flight >= shadow.limit:
        shadow.skipped += 1
        return
    flight = Flight(context.sweeper.clock.monotonic, 0, False)
    flight.needs_callers = False
    copy = replace(call, plan=Plan(only=target, arm=shadow.calls), key=None, leaves_objects=False)
    if call.tab is not None:
        copy.tab = context.books.open_errand(call, "shadow", call.tab.model, call.tab.entry)
        context.books.open_bill(copy)
        copy.tab.release()
    _ShadowRelay(context, copy, flight, shadow).start()


class _ShadowRelay(Relay):
    __slots__ = ("_has_failed", "_shadow", "_started", "_waited")

    def __init__(self, context: RelayContext, call: Call, flight: Flight, shadow: Shadow) -> None:
        super().__init__(context, call, flight, None)
        self._shadow = shadow
        self._started = context.sweeper.clock.monotonic()
        self._waited = 0.0
        self._has_failed = False
        shadow.in_flight += 1

    def takes_over(self, attempt: Attempt, setback: Setback) -> bool:
        self._has_failed = True
        return False

    def commit(self, attempt: Attempt) -> None:
        self._waited = self.context.sweeper.clock.monotonic() - self._started

    def fail(self, error: ApiError) -> None:
        self._has_failed = True
        super().fail(error)

    def finish(self, answer: Answer | None, tokens: int) -> None:
        super().finish(answer, tokens)
        if self.call.bill is not None:
            self.call.bill.settle()
        self._shadow.in_flight -= 1
        if self._has_failed:
            self._shadow.calls.add_failure()
        else:
            self._shadow.calls.add_success(STREAM if self.call.stream else PLAIN, self._waited)
