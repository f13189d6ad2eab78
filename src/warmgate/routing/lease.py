"""One call's place at one member, and what its outcome teaches."""

import logging
import math
from enum import Enum

from warmgate.routing.affinity import Placement, remember
from warmgate.routing.pool import Pool
from warmgate.routing.prompts import Prompt
from warmgate.routing.speeds import Speeds

logger = logging.getLogger("warmgate")

LONGEST_COOL_DOWN = 3600.0
# A plain call does not show when its prompt has been read, and spends most of its time after that.
_PLAIN_SHARE_QUEUED = 0.25
_USUAL_SILENCE_IN_P95S = 2
_ENDLESS_SILENCE_IN_P95S = 10
_CALLS_THAT_SHOW_A_STALL = 3
_LEAST_SILENCE_WORTH_ASKING_ABOUT = 1.0


class Outcome(Enum):
    GOOD = "the answer was whole"
    BLAMELESS = "the caller left, or its request was at fault"
    OVERTAKEN = "another target answered first"
    THROTTLED = "the target asked for a pause"
    FAILED = "the target failed"
    UNREACHABLE = "the target failed, and has probably lost its cache"


class Lease:
    __slots__ = (
        "_depth",
        "_epoch",
        "_is_probe",
        "_prompt",
        "_queued",
        "_speeds",
        "_work",
        "is_answered",
        "is_stalled",
        "member",
        "pool",
        "started",
    )

    def __init__(
        self, pool: Pool, prompt: Prompt, placement: Placement, speeds: Speeds, is_stream: bool, now: float
    ) -> None:
        member = self.member = placement.member
        replica, breaker = member.replica, member.breaker
        self.pool = pool
        self.started = now
        self.is_answered = self.is_stalled = False
        self._prompt = prompt
        self._depth = placement.depth
        self._speeds = speeds
        self._epoch = breaker.epoch
        self._is_probe = not breaker.is_closed and breaker.admits(now)
        if self._is_probe:
            breaker.is_probing = True

        uncached = prompt.tokens - prompt.tokens_at(placement.depth)
        self._work = uncached + replica.queued_tokens
        self._queued = int(uncached if is_stream else uncached * _PLAIN_SHARE_QUEUED)
        replica.queued_tokens += self._queued
        replica.recent_tokens += uncached
        replica.in_flight += 1
        replica.unanswered += 1
        member.calls += 1
        if member.turn > pool.turn:
            pool.turn = member.turn
        member.turn = pool.turn + 1 / (member.config.weight or 1 if pool.is_calm else member.weight(now))
        remember(pool, prompt, placement)

    def hedge_at(self) -> float | None:
        p95 = self._speeds.p95(self.member, self._work)
        return None if p95 is None else self.started + p95

    def on_answer(self, now: float) -> None:
        """Its first content has come."""
        member, breaker = self.member, self.member.breaker
        self._stop_waiting()
        member.replica.answered_at = now
        member.replica.overdue.clear()
        member.replica.pulse.hear(now)
        if not breaker.is_closed and breaker.epoch == self._epoch:
            breaker.on_answer(now)
            self._epoch = breaker.epoch
            member.outcomes.clear()
            self.pool.forget_speed(member)
            logger.info("The target `%s` of `%s` is back.", member.config.upstream, self.pool.name)
        if not self.is_stalled:
            self._speeds.add(member, now, now - self.started, self._work)

    def has_stalled(self, now: float) -> bool:
        """Whether the member has stopped working, as opposed to thinking. It asks the server if in doubt."""
        patience, replica = self.pool.settings.stall_after, self.member.replica
        if not patience:
            return False
        p95 = self._usual_limit()
        heard_at = max(replica.pulse.heard_at, self.started)
        if now - heard_at >= max(patience, _USUAL_SILENCE_IN_P95S * (p95 or 0), heard_at - self.started):
            replica.pulse.suspect(now, patience)
        # A server can go on listing its models while its engine hangs. One long call does not show that.
        silence = now - max(replica.answered_at, self.started)
        if p95 is not None and silence >= max(2 * patience, _ENDLESS_SILENCE_IN_P95S * p95):
            if len(replica.overdue) < 2:
                replica.overdue.add((self.started, id(self)))
            is_one_of_many = len(replica.overdue) > 1 or replica.unanswered >= _CALLS_THAT_SHOW_A_STALL
            self.is_stalled |= is_one_of_many or not self.member.is_healthy()
        self.is_stalled |= replica.pulse.is_frozen
        return self.is_stalled

    def cool(self, now: float, seconds: float) -> None:
        replica = self.member.replica
        replica.cool_until = max(replica.cool_until, now + min(seconds, LONGEST_COOL_DOWN))

    def end(self, now: float, outcome: Outcome) -> None:
        member, breaker = self.member, self.member.breaker
        if not self.is_answered:
            self._end_unanswered(now, outcome)
        if outcome is Outcome.GOOD:
            member.outcomes.count += 1
            if breaker.epoch == self._epoch:
                breaker.on_success()
        elif outcome in (Outcome.FAILED, Outcome.UNREACHABLE):
            self.blame(now)
        if self._is_probe and breaker.epoch == self._epoch:
            breaker.is_probing = False
        member.replica.release()

    def withdraw(self) -> None:
        """Nothing was sent. The place was free a moment ago, so nobody can be waiting for it."""
        member = self.member
        self._end_unanswered(self.started, Outcome.BLAMELESS)
        member.calls -= 1
        member.replica.in_flight -= 1
        member.breaker.is_probing &= not self._is_probe

    def blame(self, now: float) -> None:
        member, breaker = self.member, self.member.breaker
        self.pool.is_calm = False
        member.errors += 1
        member.outcomes.count += 1
        member.outcomes.marked += 1
        if breaker.epoch == self._epoch and breaker.on_failure(now, self.pool.chance(), self._is_probe):
            logger.warning(
                "The target `%s` of `%s` keeps failing, and is passed over.",
                member.config.upstream,
                self.pool.name,
            )

    def doubt(self, now: float) -> None:
        """The caller gave up. That is no evidence, but callers with short timeouts would hide a freeze."""
        patience, pulse = self.pool.settings.stall_after, self.member.replica.pulse
        if patience and now - max(self.started, pulse.heard_at) >= _LEAST_SILENCE_WORTH_ASKING_ABOUT:
            pulse.suspect(now, patience)
        self._note_wait(now)

    def _usual_limit(self) -> float | None:
        return self._speeds.p95(self.member, self._work) or self._speeds.slowest_p95(self._work)

    def _note_wait(self, now: float) -> None:
        """It would have taken at least this long, which is worth knowing only if that is long for it."""
        if now - self.started >= (self._usual_limit() or math.inf):
            self._speeds.add(self.member, now, now - self.started, self._work)

    def _end_unanswered(self, now: float, outcome: Outcome) -> None:
        member = self.member
        self._stop_waiting()
        self.pool.prefixes.forget(self._prompt.path[self._depth :], member.bit)
        if outcome is Outcome.UNREACHABLE and member.is_healthy():  # once for an outage
            self.pool.forget_prefixes(member)
        if outcome is Outcome.OVERTAKEN:
            self._note_wait(now)

    def _stop_waiting(self) -> None:
        replica = self.member.replica
        self.is_answered = True
        replica.unanswered -= 1
        replica.queued_tokens -= self._queued
