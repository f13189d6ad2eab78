"""Findings about calls that the cache did not answer."""

from collections.abc import Iterator
from types import MappingProxyType

from warmgate.core.units import format_duration, format_size
from warmgate.telemetry.diagnosis.findings import LEAST_CALLS, Finding, Readings, counted

_LOW_HIT_RATE = 0.3
_TELLING_SHARE = 0.2  # of the calls that were no hits
_WORTH_SERVING = 0.05
_BYPASSES = MappingProxyType(
    {
        "sampled": (
            "ask for a random answer",
            "If a repeated answer will do, set `cache.when: always`. Or have callers send a `seed`.",
        ),
        "stateful": (
            "refer to a provider's state",
            "Have callers send the whole conversation, without `previous_response_id` or `store: true`.",
        ),
        "live-tools": (
            "have a tool that the provider runs",
            "Such calls are never cached. Leave the tool out where it is not needed.",
        ),
        "no-cache": ("send `no-cache`", "Have callers send `Cache-Control: max-age` in its place."),
        "no-store": ("send `no-store`", "Have callers leave it out, where an answer may be kept."),
        "disabled": ("have the cache turned off", "Set `cache.when: auto`, unless that is meant."),
    }
)


def of_caching(readings: Readings) -> Iterator[Finding]:
    metrics, disk = readings.metrics, readings.cache["disk"]
    if disk is not None and disk["state"] == "failed":
        seen = f"The cache's disk has failed: {disk['reason'].rstrip('.')}."
        yield Finding("disk", "problem", seen, "Until that is mended, a restart loses the cached answers.")
    for model, settings in readings.diagnosis["models"].items():
        outcomes = metrics.by("outcome", "requests_total", model=model)
        bypasses = metrics.by("reason", "cache_bypasses_total", model=model)
        bypasses = {reason: count for reason, count in bypasses.items() if reason in _BYPASSES}
        hits, misses = outcomes.get("hit", 0) + outcomes.get("collapsed", 0), outcomes.get("miss", 0)
        calls = hits + (others := misses + sum(bypasses.values()))
        if calls < LEAST_CALLS or hits >= _LOW_HIT_RATE * calls:
            continue
        opening = f"`{model}` has a hit rate of {hits / calls:.0%}:"
        seconds = metrics.by("outcome", "request_duration_seconds_sum", model=model)
        for reason, count in bypasses.items():
            if count >= _TELLING_SHARE * others:
                what, change = _BYPASSES[reason]
                seen = f"{opening} {count / calls:.0%} of its calls bypass the cache, as they {what}."
                spent = seconds.get("bypass", 0) * count / outcomes["bypass"]
                yield Finding(f"bypass-{reason}", "advice", seen, change, spent)
        stored = metrics.sum("requests_total", model=model, outcome="miss", status="200")
        if stored >= _TELLING_SHARE * others:
            name, why, change = _cause_of_misses(readings, settings["match"], settings["ttl"])
            seen = f"{opening} {misses / calls:.0%} of its calls miss, {why}."
            yield Finding(name, "advice", seen, change, seconds.get("miss", 0))
    yield from _held_back(readings)


def _cause_of_misses(readings: Readings, match: str, ttl: float) -> tuple[str, str, str]:
    """The cache does not say whose entries have left it, so this goes by those of all models."""
    metrics, disk = readings.metrics, readings.cache["disk"]
    many = _TELLING_SHARE * metrics.sum("requests_total", outcome="miss")
    is_disk_roomy = disk is not None and disk["state"] == "ok" and disk["bytes"] < 0.8 * disk["budget"]
    is_kept_elsewhere = is_disk_roomy or "shared" in readings.cache
    if (evicted := metrics.sum("memory_evictions_total")) >= many and not is_kept_elsewhere:
        memory = format_size(readings.cache["memory"]["max_bytes"])
        change = f"If callers repeat those, raise `cache.memory` from {memory}, or "
        change += "set `cache.persist: true`." if disk is None else "raise `cache.disk`."
        return "evictions", f"and the cache dropped {counted(evicted, 'answer')} for want of room", change
    if (expired := metrics.sum("memory_expirations_total")) >= many:
        change = f"If callers repeat those, raise `cache.ttl` from {format_duration(ttl)}."
        return "expirations", f"and {counted(expired, 'answer')} expired", change
    change = "If a field such as `user` or `metadata` differs each time, name it in `cache.ignore_fields`."
    if match == "exact":
        change += (
            " To see what reworded questions would save, set `cache.match` with `cache.similar.shadow: true`."
        )
    return "new-requests", "as they differ from every stored request", change


def _held_back(readings: Readings) -> Iterator[Finding]:
    shadowed = [each for each in readings.similar["tiers"] if each["state"] == "shadow"]
    hits = sum(each["held_back"]["hits"] for each in shadowed)
    if readings.calls >= LEAST_CALLS and hits >= _WORTH_SERVING * readings.calls:
        yield Finding(
            "held-back",
            "advice",
            f"{counted(hits, 'call')} matched a similar question, and went upstream because of `shadow`.",
            "Read the matches with `warmgate cache similar --recent 20`."
            " If they are right, set `cache.similar.shadow: false`.",
            sum(each["held_back"]["seconds"] for each in shadowed),
        )
