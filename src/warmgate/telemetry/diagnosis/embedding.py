"""Findings about waiting for the embedder."""

from collections.abc import Iterator

from warmgate.telemetry.diagnosis.findings import LEAST_CALLS, Finding, Readings, counted, duration

_LEAST_LAPSES, _LAPSED_SHARE = 5, 0.05
_SEARCHING_SHARE = 0.1


def of_embedding(readings: Readings) -> Iterator[Finding]:
    if (embedder := readings.diagnosis["embedder"]) is None:
        return
    metrics, name = readings.metrics, (readings.similar["embedder"] or {}).get("model", "embedder")
    many = max(_LEAST_LAPSES, _LAPSED_SHARE * metrics.sum("requests_total", outcome="miss"))
    searching = metrics.sum("stage_seconds_total", stage="similar")
    whole = metrics.sum("request_duration_seconds_sum")
    if (failed := metrics.sum("embedder_lapses_total", reason="failed")) >= many:
        yield Finding(
            "embedder-failing",
            "problem",
            f"The embedder `{name}` gave no vector for {counted(failed, 'text')}, so only words matched.",
            "The log has the cause. Try its upstream with `warmgate check --connect`.",
            searching,
        )
    elif (late := metrics.sum("embedder_lapses_total", reason="late")) >= many:
        yield Finding(
            "embedder-late",
            "problem",
            f"The embedder `{name}` missed its deadline of {duration(embedder['deadline'])}"
            f" {counted(late, 'time')}. Those calls went on without a vector.",
            "Use a faster or nearer embedder, or raise `embedder.deadline` if callers can wait.",
            searching,
        )
    elif readings.calls >= LEAST_CALLS and searching > _SEARCHING_SHARE * whole > 0:
        tiers = [each for each in readings.similar["tiers"] if each["tier"] in ("semantic", "judged")]
        if (saved := sum(each["served"]["seconds"] for each in tiers)) < searching:
            yield Finding(
                "embedder-slow",
                "advice",
                f"Waiting for the embedder `{name}` and searching took {duration(searching)}, which is"
                f" {searching / whole:.0%} of all time. Its matches saved {duration(saved)}.",
                "Use a faster or nearer embedder, or set `cache.match: fuzzy`, which needs none.",
                searching - saved,
            )
