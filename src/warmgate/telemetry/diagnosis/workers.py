"""`/admin/routing` answers for the worker that it reached. This puts in what the others have seen."""

from warmgate.telemetry.diagnosis.findings import Json, Readings
from warmgate.telemetry.diagnosis.routing import OUT_OF_SERVICE


def across_workers(readings: Readings) -> Readings:
    views = [each["view"] for each in readings.diagnosis.get("workers") or () if each["view"]]
    if not views:
        return readings
    models = {
        name: _pool([view["routing"][name] for view in views if name in view["routing"]] or [pool])
        for name, pool in readings.routing["models"].items()
    }
    return readings._replace(routing={"models": models})


def _pool(pools: list[Json]) -> Json:
    # During a reload, a worker may have other targets.
    alike = [each["targets"] for each in pools if len(each["targets"]) == len(pools[0]["targets"])]
    stopped = (each["canary"] for each in pools if each["canary"] and each["canary"]["rolled_back"])
    targets = [_target(views) for views in zip(*alike, strict=True)]
    return pools[0] | {"targets": targets, "canary": next(stopped, pools[0]["canary"])}


def _target(views: tuple[Json, ...]) -> Json:
    """In the worst state that any worker sees it in, and as fast as its busiest worker finds it."""
    worst = max(views, key=lambda each: each["state"] in OUT_OF_SERVICE)
    busiest = max(views, key=lambda each: each["calls"])
    return busiest | {"state": worst["state"], "calls": sum(each["calls"] for each in views)}
