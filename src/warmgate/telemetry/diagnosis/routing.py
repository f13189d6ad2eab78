"""Findings about upstreams, queues and the choice of targets."""

from collections.abc import Iterator

from warmgate.telemetry.diagnosis.findings import LEAST_CALLS, Finding, Json, Readings, counted, duration
from warmgate.telemetry.diagnosis.samples import Samples

OUT_OF_SERVICE = ("unhealthy", "frozen", "open", "half-open", "cooling")
_LEAST_FAILURES, _FAILING_SHARE = 5, 0.02
_QUEUED_SHARE = 0.1
_SLOWER, _LEAST_GAP_SECONDS, _LEAST_CALLS_OF_A_TARGET = 2.0, 0.05, 10


def of_routing(readings: Readings) -> Iterator[Finding]:
    yield from _failing_upstreams(readings.metrics)
    for model, pool in readings.routing["models"].items():
        yield from _states(model, pool)
        yield from _queueing(model, readings.metrics)
        if readings.metrics.sum("requests_total", model=model) >= LEAST_CALLS:
            yield from _slow_target(model, pool)


def _states(model: str, pool: Json) -> Iterator[Finding]:
    targets = pool["targets"]
    if out := [
        f"`{each['upstream']}` ({each['state']})" for each in targets if each["state"] in OUT_OF_SERVICE
    ]:
        yield Finding(
            "targets-out",
            "problem",
            f"`{model}` has {len(out)} of {counted(len(targets), 'target')} out of service:"
            f" {', '.join(out)}.",
            "The log has the cause, and `warmgate route status` says when each is tried again.",
        )
    if pool["canary"] and pool["canary"]["rolled_back"]:
        yield Finding(
            "canary-rolled-back",
            "advice",
            f"The canary of `{model}` was rolled back: {pool['canary']['rolled_back']}.",
            f"Remove it, or mend it and run `warmgate route resume {model}`.",
        )


def _failing_upstreams(metrics: Samples) -> Iterator[Finding]:
    # These also end with no reply, through no fault of an upstream's.
    given_up = metrics.sum("hedges_total") + metrics.sum("requests_total", status="499")
    for upstream, attempts in metrics.by("upstream", "attempts_total").items():
        counts = metrics.by("status", "attempts_total", upstream=upstream)
        counts["0"] = counts.get("0", 0) - given_up
        failures = {status: count for status, count in counts.items() if count > 0 and _cure_for(status)}
        if (failed := sum(failures.values())) >= max(_LEAST_FAILURES, _FAILING_SHARE * attempts):
            usual = max(failures, key=failures.__getitem__)
            yield Finding(
                "upstream-failing",
                "problem",
                f"`{upstream}` failed {failed:,.0f} of {counted(attempts, 'attempt')},"
                f" most often with {'no reply' if usual == '0' else f'status {usual}'}.",
                _cure_for(usual),
                sum(
                    metrics.sum("attempt_seconds_total", upstream=upstream, status=each) for each in failures
                ),
            )


def _cure_for(status: str) -> str:
    """Empty if the status is no fault of the upstream's."""
    if status == "0":
        return "Check its `url` and `timeouts` with `warmgate check --connect`."
    if status in ("401", "402", "403"):
        return "Check its `api_key`, and the account behind it."
    if status == "429":
        return "It limits your rate. Set `concurrency` on its targets so that calls queue, or add one."
    return (
        "Look at its own log. A second target or `fallbacks` would cover for it."
        if int(status) >= 500
        else ""
    )


def _queueing(model: str, metrics: Samples) -> Iterator[Finding]:
    change = "Raise `concurrency` on its targets if they can take more, or add a target or `fallbacks`."
    queued = metrics.sum("stage_seconds_total", model=model, stage="queue")
    whole = metrics.sum("request_duration_seconds_sum", model=model)
    if refused := metrics.sum("queue_refusals_total", model=model):
        seen = f"{counted(refused, 'call')} to `{model}` found every target full, and no place in time."
        yield Finding("queue-full", "problem", seen, change, queued)
    elif queued > _QUEUED_SHARE * whole > 0 and metrics.sum("requests_total", model=model) >= LEAST_CALLS:
        seen = f"Calls to `{model}` spent {queued / whole:.0%} of their time waiting for a free target."
        yield Finding("queueing", "advice", seen, change, queued)


def _slow_target(model: str, pool: Json) -> Iterator[Finding]:
    if pool["strategy"] == "auto":
        return
    used = [each for each in pool["targets"] if each["calls"] >= _LEAST_CALLS_OF_A_TARGET]
    for kind in sorted({kind for each in used for kind in each["p95_seconds"]}):
        ranked = sorted(
            (each["p95_seconds"][kind], at) for at, each in enumerate(used) if kind in each["p95_seconds"]
        )
        (fast, fastest), (slow, slowest) = ranked[0], ranked[-1]
        if slow >= max(_SLOWER * fast, fast + _LEAST_GAP_SECONDS):
            calls = used[slowest]["calls"]
            yield Finding(
                "slow-target",
                "advice",
                f"`{model}` sent {counted(calls, 'call')} to `{used[slowest]['upstream']}`, which takes"
                f" {duration(slow)} to begin an answer (p95)."
                f" `{used[fastest]['upstream']}` takes {duration(fast)}.",
                f"Its strategy `{pool['strategy']}` does not go by speed. Set `routing.strategy: auto`.",
                calls * (slow - fast),
            )
            return
