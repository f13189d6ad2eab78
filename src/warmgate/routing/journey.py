"""One call's way through a plan: which target is next, and whether there may be a next.

- A stage is used while it has a member that is ready. If all of those are full, the call waits for one.
- A target is tried once. Where none is ready anywhere, the one that is due back first is tried.
- Every try after the first is paid from the retry budget, but for one move to a healthy target in each pool.
"""

from collections.abc import Callable, Hashable, Sequence

from msgspec import Struct

from warmgate.dialects.dialect import Dialect
from warmgate.routing.affinity import Placement
from warmgate.routing.lease import Lease
from warmgate.routing.plans import Plan, Stage, Target
from warmgate.routing.pool import Member, Pool
from warmgate.routing.prompts import Prompt
from warmgate.routing.speeds import Speeds
from warmgate.routing.strategies import cheapest, obvious, of_best_rank
from warmgate.routing.tally import may_retry

STREAM, PLAIN = "stream", "plain"


def kind_of(dialect: Dialect, is_stream: bool) -> str:
    """Calls of one kind take comparable times."""
    return STREAM if is_stream else PLAIN if dialect.is_conversation else dialect.path.decode().lstrip("/")


class Step(Struct, frozen=True):
    stage: Stage
    target: Target
    lease: Lease


class Journey:
    __slots__ = (
        "_before",
        "_entered",
        "_home",
        "_is_retrying",
        "_tried",
        "kind",
        "passed",
        "prompt",
        "stages",
    )

    def __init__(self, plan: Plan, prompt: Prompt, kind: str) -> None:
        self.stages = plan.stages
        self.kind = kind
        self.passed: tuple[Stage, ...] = ()  # where it will wait no more
        self.prompt = prompt
        self._tried: tuple[Hashable, ...] = ()
        self._is_retrying = False
        self._entered: tuple[Pool, ...] = ()  # by their free move
        self._home = plan.stages[0].pool
        self._home.calls.count += 1

    def first(self, now: float) -> Step | None:
        """The first step as `next` would take it, for less work. None unless all is well."""
        stage, pool, prompt = self.stages[0], self._home, self.prompt
        if not pool.is_calm:
            return None
        speeds = pool.speeds_of(self.kind)
        placement = obvious(pool, prompt, speeds) or cheapest(
            pool, of_best_rank(pool, list(stage.targets), now), prompt, speeds, now
        )
        member, replica = placement.member, placement.member.replica
        if member not in stage.targets or not member.is_ready(now) or replica.in_flight >= replica.limit:
            return None
        self._before = False, self._entered, pool.retries, pool.calls.marked
        self._is_retrying = True
        return self._step(stage, placement, speeds, now)

    def next(self, now: float, within: Stage | None = None) -> Step | Stage | None:
        """A step to take, or a stage at which to wait, or nothing."""
        has_budget = not self._is_retrying or may_retry(self._home.calls, self._home.settings.retry_budget)
        was_full = False
        for stage in self.stages if within is None else (within,):
            ready = self._ready(stage, now)
            if not has_budget:
                ready = [
                    member for member in ready if stage.pool not in self._entered and member.is_healthy()
                ]
            if with_room := _with_room(ready):
                return self._take(stage, with_room, now)
            if ready and stage not in self.passed:
                return stage
            was_full |= bool(ready)
        return self._last_resort(now) if has_budget and not (was_full or within) else None

    def hedge(self, now: float) -> Step | None:
        stage = self.stages[0]
        healthy = [member for member in _with_room(self._ready(stage, now)) if member.is_healthy()]
        if not healthy or stage.pool.hedges.saved < 1:
            return None
        self._before = self._is_retrying, self._entered, self._home.retries, self._home.calls.marked
        stage.pool.hedges.saved -= 1
        stage.pool.hedged += 1
        return self._lease(stage, healthy, now)

    def skip(self, step: Step) -> None:
        """Take back the step that was just taken, whose target cannot be sent this request."""
        step.lease.withdraw()
        self._is_retrying, self._entered, retries, marked = self._before
        self._home.retries, self._home.calls.marked = retries, marked

    def turn_to(self, stages: tuple[Stage, ...]) -> None:
        """Go on with other stages, after a refusal that was no target's fault."""
        self.stages, self._is_retrying = stages, False

    def larger_than(self, stage: Stage, plan: Plan) -> tuple[Stage, ...]:
        """Where a prompt may fit that did not fit at this stage."""
        if stage in plan.roomier:
            left = self.stages
        elif stage.is_fallback():  # whose size says nothing of the fallbacks after it
            left = plan.stages[plan.stages.index(stage) + 1 :] + plan.roomier
        else:
            left = plan.roomier
        return tuple(each for each in left if each.pool is not stage.pool)

    def likely_stage(self, now: float) -> Stage:
        """Where the next step will be, if there is room."""
        if self._home.is_calm and not self._tried:
            return self.stages[0]
        return next((stage for stage in self.stages if self._ready(stage, now)), self.stages[0])

    def ask_for_a_place(self, stage: Stage, now: float, then: Callable[[], None]) -> bool:
        """True if the other processes are being asked for one. `then` may take the next step."""
        places = stage.pool.places
        members = self._ready(stage, now) or stage.targets
        return places is not None and places.ask([member.replica for member in members], then)

    def need(self) -> Hashable:
        """Equal for calls that would take the same step."""
        return self.stages, self.passed, frozenset(self._tried), self._entered

    def uncached_tokens(self, stage: Stage) -> float:
        prompt = self.prompt
        depth, _ = stage.pool.prefixes.deepest(prompt.path, sum(member.bit for member in stage.targets))
        return prompt.tokens - prompt.tokens_at(depth)

    def has_tried_all_of(self, stage: Stage) -> bool:
        return all(member.identity in self._tried for member in stage.targets)

    def _ready(self, stage: Stage, now: float) -> list[Member]:
        tried = self._tried
        return [member for member in stage.targets if member.is_ready(now) and member.identity not in tried]

    def _last_resort(self, now: float) -> Step | Stage | None:
        left = [
            (stage, member)
            for stage in self.stages
            if stage not in self.passed
            for member in stage.targets
            if member.identity not in self._tried and not (self._is_retrying and _is_hopeless(member, now))
        ]
        if not left:
            return None
        stage, member = min(left, key=lambda each: each[1].due_at())
        return self._take(stage, [member], now) if _with_room([member]) else stage

    def _take(self, stage: Stage, members: list[Member], now: float) -> Step:
        members = of_best_rank(stage.pool, members, now)
        self._before = self._is_retrying, self._entered, self._home.retries, self._home.calls.marked
        if not self._is_retrying:
            self._is_retrying = True
            return self._lease(stage, [each for each in members if each.needs_a_probe()] or members, now)
        self._home.retries += 1
        healthy = [member for member in members if member.is_healthy()]
        if healthy and stage.pool not in self._entered:
            self._entered += (stage.pool,)
        else:
            self._home.calls.marked += 1
        return self._lease(stage, healthy or members, now)

    def _lease(self, stage: Stage, members: Sequence[Member], now: float) -> Step:
        speeds = stage.pool.speeds_of(self.kind)
        return self._step(stage, cheapest(stage.pool, members, self.prompt, speeds, now), speeds, now)

    def _step(self, stage: Stage, placement: Placement, speeds: Speeds, now: float) -> Step:
        self._tried += (placement.member.identity,)
        lease = Lease(stage.pool, self.prompt, placement, speeds, self.kind == STREAM, now)
        return Step(stage, stage.targets[placement.member], lease)


def _with_room(members: list[Member]) -> list[Member]:
    return [member for member in members if member.replica.in_flight < member.replica.limit]


def _is_hopeless(member: Member, now: float) -> bool:
    """Whether trying it is worse than reporting the failure that is at hand."""
    return member.replica.pulse.is_frozen or now < member.replica.cool_until or not member.config.weight
