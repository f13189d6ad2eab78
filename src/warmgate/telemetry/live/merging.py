"""The live figures of several workers as those of one gateway."""

from collections.abc import Mapping, Sequence
from typing import Any

from warmgate.telemetry.live.series import Series
from warmgate.telemetry.live.sums import Sums

Json = dict[str, Any]


def merged_traffic(packed: Sequence[Json]) -> Json | None:
    """Each is from `Series.pack`. Durations are merged by their bins, so quantiles are as exact as one's."""
    if not packed:
        return None
    whole = Series(packed[0]["step"], packed[0]["length"])
    steps = [step for each in packed for step in each["steps"]]
    for at, sums in sorted(steps, key=lambda step: step[0]):
        whole.add(at, Sums.unpack(sums))
    return whole.describe(max(each["now"] for each in packed))


def merged_requests(by_worker: Mapping[int, Sequence[Json]], most: int) -> list[Json]:
    calls = [call | {"worker": worker} for worker, own in by_worker.items() for call in own]
    return sorted(calls, key=lambda call: -call["arrived"] - call["seconds"])[:most]
