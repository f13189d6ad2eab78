"""What one call's attempts teach about their targets, and about a canary."""

from types import MappingProxyType

from warmgate.core.clock import Clock
from warmgate.pipeline.attempt import Attempt
from warmgate.pipeline.setbacks import Setback, retry_after
from warmgate.routing.journey import Step
from warmgate.routing.lease import Lease, Outcome
from warmgate.routing.plans import Plan, Stage

_USUAL_COOL_DOWN = 1.0
_OUTCOMES = MappingProxyType(
    {
        Setback.UNREACHABLE: Outcome.UNREACHABLE,
        Setback.BROKEN: Outcome.FAILED,
        Setback.THROTTLED: Outcome.THROTTLED,
    }
)


class Reckoning:
    __slots__ = (
        "_arm",
        "_first",
        "_kind",
        "_suspects",
        "_waited",
        "_wall",
        "has_met_an_outage",
        "started",
        "steps",
    )

    def __init__(self, plan: Plan, kind: str, clock: Clock) -> None:
        self.started = clock.monotonic()
        self.steps: dict[Attempt, Step] = {}  # that are under way
        self.has_met_an_outage = False
        self._arm = plan.arm  # until the call has been counted there
        self._first = plan.stages[0]
        self._kind = kind
        self._wall = clock.wall
        self._suspects: tuple[Lease, ...] = ()  # refused a request that may turn out to be sound
        self._waited = 0.0

    def note_setback(self, attempt: Attempt, setback: Setback, now: float) -> Stage:
        step, attempt.ended = self.steps.pop(attempt), now
        lease, outcome = step.lease, _OUTCOMES.get(setback, Outcome.BLAMELESS)
        if outcome is not Outcome.BLAMELESS:
            self.has_met_an_outage = True
            asked = retry_after(attempt.headers, self._wall()) if attempt.status > 200 else None
            if asked is not None or setback is Setback.THROTTLED:
                lease.cool(now, _USUAL_COOL_DOWN if asked is None else asked)
            if step.stage is self._first:
                self.note_lost_call()
        elif setback is Setback.DENIED and not lease.pool.name.endswith("*"):
            # Behind a pattern, a target may rightly lack the model that a caller names.
            self._suspects += (lease,)
        lease.end(now, outcome)
        return step.stage

    def note_winner(self, attempt: Attempt, now: float) -> None:
        step = self.steps.pop(attempt, None)
        if self.steps:
            outcome = Outcome.BLAMELESS if step is None else Outcome.OVERTAKEN
            self.end_all(now, outcome, step.lease if step else None)
        if step is None:
            return
        self.steps[attempt] = step
        self._waited = now - self.started
        step.lease.on_answer(now)
        for suspect in self._suspects:
            suspect.blame(now)
        if step.stage is not self._first:
            self.note_lost_call()

    def note_lost_call(self) -> None:
        """The first stage did not serve it."""
        if (arm := self._arm) is not None:
            self._arm = None
            arm.add_failure()

    def close(self, now: float) -> None:
        """The attempt that is left, if any, has ended well."""
        if self.steps:
            self.steps.popitem()[1].lease.end(now, Outcome.GOOD)
            if self._arm is not None:
                self._arm.add_success(self._kind, self._waited)

    def end_all(self, now: float, outcome: Outcome, winner: Lease | None = None) -> None:
        while self.steps:
            attempt, step = self.steps.popitem()
            attempt.transfer.cancel()
            attempt.ended = now
            if step.lease.is_stalled and _was_stuck(step.lease, winner):
                if step.stage is self._first:
                    self.note_lost_call()
                step.lease.end(now, Outcome.FAILED)
                continue
            if outcome is Outcome.BLAMELESS and not step.lease.is_answered:
                step.lease.doubt(now)
            step.lease.end(now, outcome)

    def have_all_stalled(self, now: float) -> bool:
        return 0 < sum(step.lease.has_stalled(now) for step in self.steps.values()) == len(self.steps)

    def has_a_live_attempt(self) -> bool:
        return any(not step.lease.is_stalled for step in self.steps.values())

    def had_all_the_time(self) -> bool:
        """Whether the attempts under way began with the call, rather than after a wait or a failure."""
        return any(step.lease.started == self.started for step in self.steps.values())


def _was_stuck(stalled: Lease, winner: Lease | None) -> bool:
    """A long silence may be the request's doing, unless another target needed less time for it."""
    was_overtaken = winner is not None and winner.started > stalled.started
    return not stalled.is_answered and (was_overtaken or stalled.member.replica.pulse.is_frozen)
