"""What routing has learned, as an operator is shown it."""

from statistics import median

from warmgate.routing.canary import Arm
from warmgate.routing.fleet import Served
from warmgate.routing.pool import Member, Pool

Json = dict[str, object]


def state_of(member: Member, now: float) -> str:
    replica = member.replica
    if not replica.pulse.is_up:
        return "frozen" if replica.pulse.is_frozen else "unhealthy"
    if not member.breaker.is_closed:
        return member.breaker.state(now)
    if now < replica.cool_until:
        return "cooling"
    if not member.config.weight:
        return "drained"
    if replica.is_full():
        return "full"
    return "ramping" if member.ramp(now) < 1 else "ready"


def describe(served: Served, now: float) -> Json:
    pool, canary, trial, shadow = served
    report = _pool(pool, now) | {"canary": None, "shadow": None}
    if canary is not None and trial is not None:
        report["canary"] = _pool(canary, now) | {
            "share": trial.share,
            "rolled_back": trial.rolled_back,
            "recent": _arm(trial.canary),
            "baseline": _arm(trial.baseline),
        }
    if shadow is not None:
        report["shadow"] = {
            "upstream": shadow.config.upstream,
            "in_flight": shadow.in_flight,
            "skipped": shadow.skipped,
            "recent": _arm(shadow.calls),
        }
    return report


def _pool(pool: Pool, now: float) -> Json:
    return {
        "strategy": pool.settings.strategy,
        "waiting": len(pool.line),
        "retries": pool.retries,
        "hedges": pool.hedged,
        "refused": pool.refused,
        "targets": [_member(pool, member, now) for member in pool.members],
    }


def _member(pool: Pool, member: Member, now: float) -> Json:
    waits = {kind: speeds.measured_p95(member) for kind, speeds in pool.speeds.items()}
    return {
        "upstream": member.config.upstream,
        "model": member.config.model,
        "state": state_of(member, now),
        "weight": member.config.weight,
        "configured_weight": member.configured_weight,
        "back_in": round(max(member.due_at()[-1] - now, 0), 3),
        "in_flight": member.replica.in_flight + member.unleased,
        "calls": member.calls,
        "errors": member.errors,
        "p95_seconds": {kind: round(seconds, 4) for kind, seconds in waits.items() if seconds is not None},
    }


def _arm(arm: Arm) -> Json:
    return {
        "calls": len(arm.failures),
        "errors": sum(arm.failures),
        "median_seconds": {kind: round(median(each), 4) for kind, each in arm.seconds.items()},
    }
