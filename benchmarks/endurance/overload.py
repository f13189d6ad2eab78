"""Half of capacity, then ten times capacity, then half again, for each thing that can run out."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

import uvloop

from . import rig
from .line import KEY
from .offering import Crowd, Outcomes

_TIMES_CAPACITY = 10
_ADDED_MEGABYTES = 200
_PAUSE_SECONDS = 1  # what `Retry-After` asks for


@dataclass(frozen=True)
class Bottleneck:
    manner: str  # of `quick_upstream`
    capacity: float | None  # calls a second, or None to measure it
    target: dict[str, object] = field(default_factory=dict)
    settings: dict[str, object] = field(default_factory=dict)
    descriptors: int | None = None
    quick: float = 250  # milliseconds for the median refusal


def bottlenecks(capacity: int) -> dict[str, Bottleneck]:
    queue = {"routing": {"queue": {"size": capacity // 2, "wait": "2s"}}}
    return {
        "upstream": Bottleneck("100", capacity, {"concurrency": capacity // 10}, queue),
        "connections": Bottleneck("500", capacity, settings={"limits": {"connections": capacity // 2}}),
        # Two for each call, 25 of its own, and a quarter of all kept spare.
        "descriptors": Bottleneck("1000", capacity, descriptors=(2 * capacity + 25) * 4 // 3),
        "cpu": Bottleneck("long", None, quick=1500),  # a refusal waits for the loop's long turns
    }


def run(folder: Path, chosen: dict[str, Bottleneck], seconds: float) -> list[str]:
    print("| Bottleneck | Phase | Offered a second | Served | Refused | Dropped | Gave up | Wrong ", end="")
    print("| Served p50 / p99, ms | Refused p50 / p99, ms | Most MB |")
    faults = []
    with rig.running_upstream(folder, "quick_upstream") as upstream:
        for name, bottleneck in chosen.items():
            settings = rig.plain_settings(upstream, KEY, {bottleneck.manner: bottleneck.target})
            settings |= {"cache": {"memory": "16MB", "disk": "16MB"}, **bottleneck.settings}
            (folder / name).mkdir()
            with rig.running_gateway(folder / name, settings, descriptors=bottleneck.descriptors) as gateway:
                found = uvloop.run(_three_phases(gateway, name, bottleneck, seconds)) + gateway.faults()
            faults += [f"{name}: {fault}" for fault in found]
    return faults


async def _three_phases(gateway: rig.Gateway, name: str, bottleneck: Bottleneck, seconds: float) -> list[str]:
    crowd = Crowd(gateway.port, bottleneck.manner, translated=bottleneck.manner == "long")
    capacity = bottleneck.capacity or await crowd.capacity(seconds / 3)
    before, calm = await _phase(gateway, crowd, f"{name} | before", capacity / 2, seconds / 3)
    during, peak = await _phase(gateway, crowd, f"{name} | overload", capacity * _TIMES_CAPACITY, seconds)
    await asyncio.sleep(_PAUSE_SECONDS)
    after, _ = await _phase(gateway, crowd, f"{name} | after", capacity / 2, seconds / 3)
    checks = {
        "a reply was wrong": not any(phase.times["wrong"] for phase in (before, during, after)),
        "the load was not offered in full": during.offered_per_second > 0.9 * _TIMES_CAPACITY * capacity,
        "callers got no answer": during.share("dropped") + during.share("gave up") < 0.01,
        "refusals were slow": during.milliseconds("refused", 50) < bottleneck.quick,
        "under half of capacity was served": during.share("served") > 0.5 / _TIMES_CAPACITY,
        "memory was not bounded": peak - calm < _ADDED_MEGABYTES,
        "it did not recover": after.share("served") == 1,
    }
    return [fault for fault, holds in checks.items() if not holds]


async def _phase(
    gateway: rig.Gateway, crowd: Crowd, label: str, rate: float, seconds: float
) -> tuple[Outcomes, float]:
    offering, peak = asyncio.create_task(crowd.offer(rate, seconds)), 0.0
    while not offering.done():
        await asyncio.wait([offering], timeout=0.25)
        peak = max(peak, gateway.megabytes())
    outcomes = offering.result()
    counts = [
        len(outcomes.times[outcome]) for outcome in ("served", "refused", "dropped", "gave up", "wrong")
    ]
    times = [
        f"{outcomes.milliseconds(o, 50):.0f} / {outcomes.milliseconds(o, 99):.0f}"
        for o in ("served", "refused")
    ]
    print(
        "|",
        " | ".join(map(str, (label, round(outcomes.offered_per_second), *counts, *times, peak))),
        "|",
        flush=True,
    )
    return outcomes, peak
