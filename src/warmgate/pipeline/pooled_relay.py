"""Carries one call through a plan with several targets, or with limits.

- Until an attempt commits, the call has attempts under way or a place in a queue, never both.
- A second attempt races the first when that is slow (a hedge) or has stalled. The loser is cancelled.
- An attempt that fails is dropped if the call can go on without it. Otherwise its failure is the reply.
- In a cluster, a step may follow a round trip: for hints, or for a place at a target with a cap.
"""

import asyncio
from collections.abc import Callable

from warmgate.core.errors import ApiError
from warmgate.core.units import format_duration
from warmgate.pipeline.admission import Place
from warmgate.pipeline.attempt import Attempt
from warmgate.pipeline.call import Call
from warmgate.pipeline.flight import Flight
from warmgate.pipeline.passages import send
from warmgate.pipeline.reckoning import Reckoning
from warmgate.pipeline.relay import Relay
from warmgate.pipeline.relay_context import Answer, OnFinish, RelayContext
from warmgate.pipeline.setbacks import Setback
from warmgate.routing.journey import Journey, Step, kind_of
from warmgate.routing.lease import Outcome
from warmgate.routing.plans import Stage
from warmgate.routing.prompts import prompt_for

_TIMER_RESOLUTION = 0.001


class PooledRelay(Relay):
    __slots__ = (
        "_asked_at",
        "_hedge_at",
        "_is_decided",
        "_journey",
        "_kind",
        "_now",
        "_obstacle",
        "_place",
        "_queued_at",
        "_reckoning",
        "_timer",
    )

    def __init__(self, context: RelayContext, call: Call, flight: Flight, on_finish: OnFinish | None) -> None:
        super().__init__(context, call, flight, on_finish)
        self._kind = kind_of(call.ticket.dialect, call.stream)
        self._now = context.sweeper.clock.monotonic
        self._reckoning = Reckoning(call.plan, self._kind, context.sweeper.clock)
        self._place: Place | None = None
        self._obstacle: ApiError | None = None  # why a target or a queue was passed over
        self._hedge_at: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._asked_at: Stage | None = None  # where it has asked for a place, since its last setback
        self._is_decided = False
        context.sweeper.watched.add(self)

    def start(self) -> None:
        call, ticket = self.call, self.call.ticket
        assert call.envelope is not None
        # Not sooner: after a fault in reading the request, only a whole relay can be abandoned.
        prompt = prompt_for(call.envelope, call.plan.owner, ticket.tenant, ticket.session)
        self._journey = Journey(call.plan, prompt, self._kind)
        now = self._reckoning.started
        if not (self.call.plan.has_peers and self._consults_peers(now)):
            self._set_out(now)

    def _set_out(self, now: float) -> None:
        step = self._journey.first(now)
        if not (step is not None and self._begin(step)) and not self._go_on(now):
            self._fail_for_want_of_a_target()

    # What an attempt reports

    def takes_over(self, attempt: Attempt, setback: Setback) -> bool:
        if attempt not in self._reckoning.steps:
            return False
        now = self._now()
        stage, self._asked_at = self._reckoning.note_setback(attempt, setback, now), None
        if self._is_decided or not self._goes_on_after(setback, stage, now):
            return False
        attempt.transfer.cancel()
        if self._attempt is attempt:
            self._attempt = next(iter(self._reckoning.steps), None)
        return True

    def commit(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._stop_looking()
        self._reckoning.note_winner(attempt, self._now())

    def finish(self, answer: Answer | None, tokens: int) -> None:
        if not self._is_decided:
            self._stop_looking()
        self._reckoning.close(self._now())
        # One target's refusal says nothing of what another will answer once it is back.
        if answer is not None and answer.status != 200 and not self._was_refused_by_all():
            answer = None
        super().finish(answer, tokens)

    # What the clock asks

    def check_deadlines(self, now: float) -> None:
        if not self._is_decided:
            if now - self._reckoning.started >= self.call.plan.deadline:
                self._time_out(now)
            elif self._place is not None:
                self._place.check_deadlines(now)
            elif self._reckoning.have_all_stalled(now):
                self._race(now)
            else:
                self._hedge_if_due(now)
        if self.flight.source is self:
            super().check_deadlines(now)

    def _keep_alive(self, attempt: Attempt | None) -> None:
        # Passing on what a stalled attempt has sent would tie the call to it.
        is_stalled = not (self._is_decided or self._reckoning.has_a_live_attempt())
        super()._keep_alive(None if is_stalled else attempt)

    # Other processes

    def _consults_peers(self, now: float) -> bool:
        """True if the call sets out once they have answered."""
        stage = self._journey.likely_stage(now)
        if (hints := stage.pool.hints) is not None and hints.consult(self._journey.prompt, self._after_peers):
            return True
        return self._asks_for_a_place(stage, now, self._after_peers)

    def _after_peers(self) -> None:
        if self._is_decided:
            return
        now = self._reckoning.started = self._now()  # the wait was no target's doing
        stage = self._journey.likely_stage(now)
        if self._asked_at is not None or not self._asks_for_a_place(stage, now, self._after_peers):
            self._set_out(now)

    def _asks_for_a_place(self, stage: Stage, now: float, then: Callable[[], None]) -> bool:
        if stage.pool.places is None or stage is self._asked_at:
            return False
        self._asked_at = stage
        return self._journey.ask_for_a_place(stage, now, then)

    # Steps

    def _race(self, now: float) -> None:
        stage = self._take(lambda: self._journey.next(now))
        if isinstance(stage, Stage):
            self._journey.ask_for_a_place(stage, now, self._race_if_stalled)

    def _race_if_stalled(self) -> None:
        now = self._now()
        if not self._is_decided and self._reckoning.have_all_stalled(now):
            self._take(lambda: self._journey.next(now))

    def _goes_on_after(self, setback: Setback, stage: Stage, now: float) -> bool:
        journey, plan, reckoning = self._journey, self.call.plan, self._reckoning
        if stage.is_on_trial and setback in (Setback.TOO_LONG, Setback.REFUSED, Setback.DENIED):
            # The model's own targets show whether the canary was right to refuse.
            journey.turn_to(tuple(each for each in plan.stages if not each.is_on_trial))
        elif setback is Setback.TOO_LONG:
            journey.turn_to(journey.larger_than(stage, plan))
        elif setback is Setback.REFUSED:
            return False
        if reckoning.has_a_live_attempt():
            return True
        if reckoning.steps:  # which have stalled, and are not worth more than a word on the prompt's size
            return bool(self._take(lambda: journey.next(now))) or setback is not Setback.TOO_LONG
        is_a_second_best = stage.is_on_trial or stage.is_fallback() or reckoning.has_met_an_outage
        if setback is Setback.DENIED and not is_a_second_best:
            outcome = self._take(lambda: journey.next(now, stage))
            return outcome is True or (
                outcome is stage and self._asks_for_a_place(stage, now, self._look_again)
            )
        return self._go_on(now)

    def _go_on(self, now: float) -> bool:
        """Begin an attempt, or else wait for a place. False if neither is possible."""
        journey, ticket = self._journey, self.call.ticket
        while isinstance(stage := self._take(lambda: journey.next(now)), Stage):
            if self._asks_for_a_place(stage, now, self._look_again):
                return True
            place = Place(stage, ticket.tenant, self._leave_the_queue, self._give_up_waiting)
            if place.join(ticket.rank, journey.uncached_tokens(stage), journey.need(), now):
                self._place, self._queued_at = place, now
                return True
            self._pass(place, place.refusal())
        return stage

    def _take(self, propose: Callable[[], Step | Stage | None]) -> bool | Stage:
        """Whether an attempt has begun, or else the stage at which to wait."""
        while isinstance(step := propose(), Step):
            if self._begin(step):
                return True
        return step or False

    def _begin(self, step: Step) -> bool:
        try:
            attempt = send(self, step.target)
        except ApiError as error:
            self._journey.skip(step)
            self._obstacle = self._obstacle or error
            return False
        except BaseException:
            self._journey.skip(step)  # no attempt holds the place, so abandoning the call would not free it
            raise
        is_first = self._attempt is None
        self._attempt = attempt
        self._reckoning.steps[attempt] = step
        if is_first and step.stage.pool.settings.hedge:
            self._plan_hedge(step)
        return True

    def _leave_the_queue(self) -> bool:
        place, now = self._place, self._now()
        assert place is not None
        outcome = self._take(lambda: self._journey.next(now))
        if outcome is place.stage:
            return False
        self._stop_queueing()
        if outcome is not True:  # the queue is in the middle of a change
            asyncio.get_running_loop().call_soon(self._look_again)
        return True

    def _give_up_waiting(self, place: Place, refusal: ApiError) -> None:
        if place is self._place:
            self._stop_queueing()
            self._pass(place, refusal)
            self._look_again()

    def _stop_queueing(self) -> None:
        self._place = None
        if (tab := self.call.tab) is not None:
            tab.add_stage("queue", self._queued_at - tab.arrived)

    def _pass(self, place: Place, refusal: ApiError) -> None:
        place.stage.pool.refused += 1
        self._journey.passed += (place.stage,)
        self._obstacle = refusal

    def _look_again(self) -> None:
        if not self._is_decided and not self._go_on(self._now()):
            self._fail_for_want_of_a_target()

    def _plan_hedge(self, step: Step) -> None:
        if self.call.may_be_copied and step.stage is self._journey.stages[0]:
            step.stage.pool.hedges.earn()
            self._hedge_at = step.lease.hedge_at()
            self._hedge_if_due()

    def _hedge_if_due(self, now: float | None = None) -> None:
        """The sweep is too coarse for fast models, so a timer calls this too."""
        if self._hedge_at is None:
            return
        if self._timer is not None:
            self._timer.cancel()
        at = self._now() if now is None else now
        if at < self._hedge_at:
            delay = self._hedge_at - at + _TIMER_RESOLUTION
            self._timer = asyncio.get_running_loop().call_later(delay, self._hedge_if_due)
            return
        self._hedge_at = None
        stages = self._journey.stages
        if not (stages and self._journey.ask_for_a_place(stages[0], at, self._hedge)):
            self._hedge(at)

    def _hedge(self, now: float | None = None) -> None:
        at = self._now() if now is None else now
        if len(self._reckoning.steps) == 1 and self._journey.stages and not self._is_decided:
            self._take(lambda: self._journey.hedge(at))

    # Endings

    def _was_refused_by_all(self) -> bool:
        return not self._reckoning.has_met_an_outage and self._journey.has_tried_all_of(
            self.call.plan.stages[0]
        )

    def _time_out(self, now: float) -> None:
        self._reckoning.end_all(
            now, Outcome.FAILED if self._reckoning.had_all_the_time() else Outcome.BLAMELESS
        )
        self._reckoning.note_lost_call()
        message = (
            f"No target answered within {format_duration(self.call.plan.deadline)} (`routing.deadline`)."
        )
        self.stop(ApiError(504, "upstream_timeout", message))

    def _fail_for_want_of_a_target(self) -> None:
        error = self._obstacle or ApiError(
            503, "overloaded", "No target is left.", headers=b"retry-after: 1\r\n"
        )
        if error.status != 400:
            self._reckoning.note_lost_call()
        self.fail(error)

    def _stop_looking(self) -> None:
        self._is_decided = True
        self._hedge_at = self._obstacle = self.call.envelope = self.call.request = None
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if self._place is not None:
            self._place.leave()
            self._stop_queueing()

    def _cancel(self) -> None:
        super()._cancel()
        self._stop_looking()
        self._reckoning.end_all(self._now(), Outcome.BLAMELESS)
