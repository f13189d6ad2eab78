"""Findings about the gateway's own process."""

from collections.abc import Iterator

from warmgate.telemetry.diagnosis.findings import Finding, Readings, duration

_LAG_SECONDS = 0.05  # one of the histogram's bounds
_LEAST_LAGS, _LAGGING_SHARE = 5, 0.02


def of_process(readings: Readings) -> Iterator[Finding]:
    metrics, tracing = readings.metrics, readings.tracing
    probes = metrics.sum("event_loop_lag_seconds_count")
    bounds = metrics.by("le", "event_loop_lag_seconds_bucket")
    late = probes - sum(count for bound, count in bounds.items() if float(bound) == _LAG_SECONDS)
    if late >= max(_LEAST_LAGS, _LAGGING_SHARE * probes):
        yield Finding(
            "loop-lag",
            "advice",
            f"The event loop ran over {duration(_LAG_SECONDS)} late in {late / probes:.0%} of its checks."
            " Every call under way waits that long.",
            "Give the gateway a core of its own, away from local models. If it has one, `warmgate profile`"
            " shows what keeps it busy.",
            readings.calls * metrics.sum("event_loop_lag_seconds_sum") / probes,
        )
    if tracing["state"] == "failing":
        seen = f"Traces do not reach their collector: {tracing['problem']}."
        yield Finding("traces-failing", "problem", seen, "Check `tracing.endpoint` and `tracing.headers`.")
    elif tracing["state"] == "overloaded":
        seen = f"Traces come faster than they are sent, and {tracing['dropped']:,} were dropped."
        yield Finding("traces-dropped", "advice", seen, "Lower `tracing.sample`.")
