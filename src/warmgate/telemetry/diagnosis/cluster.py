"""Findings about a cluster's servers, and about this host's workers."""

from collections.abc import Iterator

from warmgate.telemetry.diagnosis.findings import Finding, Readings, counted


def of_cluster(readings: Readings) -> Iterator[Finding]:
    metrics = readings.metrics
    if metrics.has("valkey_up") and not metrics.sum("valkey_up"):
        yield Finding(
            "valkey-down",
            "problem",
            "Valkey does not answer, so each process is on its own: it shares no answers and no limits.",
            "The log has the cause. Check `cluster.valkey`. The gateway reconnects by itself.",
        )
    if metrics.has("postgres_up") and not metrics.sum("postgres_up"):
        yield Finding(
            "postgres-down",
            "problem",
            "PostgreSQL does not answer. Model calls go on with known keys, and document calls fail.",
            "The log has the cause. Check `cluster.postgres`. The gateway reconnects by itself.",
        )
    workers = readings.diagnosis.get("workers") or []
    if out := [f"{each['number']} ({each['state']})" for each in workers if each["state"] != "ready"]:
        seen = f"{len(out)} of {counted(len(workers), 'worker')} cannot take calls: {', '.join(out)}."
        yield Finding("workers-out", "problem", seen, "The others stand in. The log has the cause.")
    if restarts := metrics.sum("worker_restarts_total"):
        yield Finding(
            "workers-restarted",
            "advice",
            f"Workers were started again {counted(restarts, 'time')}, and lost their calls under way.",
            "The log has the cause. If it is signal 9, check the memory: `cache.memory` is for each worker.",
        )
