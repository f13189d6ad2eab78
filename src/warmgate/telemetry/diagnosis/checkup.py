"""Where a gateway's time goes, and all findings in their order."""

from types import MappingProxyType
from typing import NamedTuple

from warmgate.telemetry.diagnosis.caching import of_caching
from warmgate.telemetry.diagnosis.cluster import of_cluster
from warmgate.telemetry.diagnosis.embedding import of_embedding
from warmgate.telemetry.diagnosis.findings import LEAST_CALLS, Finding, Readings
from warmgate.telemetry.diagnosis.process import of_process
from warmgate.telemetry.diagnosis.retrieval import of_retrieval
from warmgate.telemetry.diagnosis.routing import of_routing
from warmgate.telemetry.diagnosis.workers import across_workers

# Not `reply`, which overlaps an attempt.
STAGES = MappingProxyType(
    {
        "attempt": "waiting for upstreams",
        "peer": "waiting for the same call on another node",
        "queue": "queueing for a free target",
        "similar": "searching similar questions, with the embedder",
        "documents": "searching documents",
        "schema": "preparing and checking schemas",
        "cache": "reading requests, and the cache",
    }
)


class Checkup(NamedTuple):
    calls: int
    has_enough_calls: bool
    hits: int
    seconds: float
    saved_seconds: float
    stage_seconds: dict[str, float]  # the longest first
    findings: list[Finding]


def check_up(readings: Readings) -> Checkup:
    metrics, readings = readings.metrics, across_workers(readings)
    checks = (of_cluster, of_routing, of_embedding, of_caching, of_retrieval, of_process)
    findings = [finding for check in checks for finding in check(readings)]
    return Checkup(
        int(readings.calls),
        readings.calls >= LEAST_CALLS,
        int(metrics.sum("requests_total", outcome="hit")),
        metrics.sum("request_duration_seconds_sum"),
        metrics.sum("saved_seconds_total"),
        {
            stage: each
            for stage, each in metrics.by("stage", "stage_seconds_total").items()
            if stage in STAGES
        },
        sorted(findings, key=lambda each: (each.severity != "problem", -each.seconds)),
    )
