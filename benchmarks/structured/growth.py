"""The cost of a check against the number of fields, the depth and the size of an enum."""

import json
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jsonschema

from warmgate.structured.schemas import compile_schema
from warmgate.structured.streams.lane import Lane
from warmgate.structured.verdicts import Findings

Sample = tuple[dict[str, Any], Any]
Costs = dict[int, dict[str, float]]
_SERIES = {"jsonschema": "#bc4c00", "Warmgate, streamed": "#8250df", "Warmgate": "#0969da"}
_PANEL, _HEIGHT, _DECADES = 270, 200, 5


def _object(members: dict[str, Sample]) -> Sample:
    properties = {name: schema for name, (schema, _) in members.items()}
    schema = {"type": "object", "properties": properties, "required": list(members)}
    return schema | {"additionalProperties": False}, {name: value for name, (_, value) in members.items()}


def _with_fields(count: int) -> Sample:
    kinds = [({"type": "string"}, "some words"), ({"type": "integer", "minimum": 0}, 42)]
    return _object({f"field_{at}": kinds[at % 2] for at in range(count)})


def _with_depth(depth: int) -> Sample:
    inner = {"inner": _with_depth(depth - 1)} if depth > 1 else {}
    return _object({f"field_{at}": ({"type": "string"}, "some words") for at in range(5)} | inner)


def _with_enums(size: int) -> Sample:
    values = [f"value_{at}" for at in range(size)]
    return _object({f"field_{at}": ({"enum": values}, values[size * at // 10]) for at in range(10)})


_AXES = {
    "fields": (_with_fields, (10, 25, 50, 100, 200)),
    "depth": (_with_depth, (2, 3, 4, 5, 6)),
    "enum size": (_with_enums, (8, 16, 32, 64, 128, 256)),
}


def _microseconds(work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.thread_time()
        for _ in range(20):
            work()
        return (time.thread_time() - start) / 20 * 1e6

    return min(once() for _ in range(9))


def _costs(sample: Sample) -> dict[str, float]:
    schema, text = compile_schema(json.dumps(sample[0]).encode()), json.dumps(sample[1])
    pieces = [text[at : at + 4] for at in range(0, len(text), 4)]
    peer = jsonschema.Draft202012Validator(sample[0])

    def stream() -> None:
        lane = Lane(schema)
        for piece in pieces:
            lane.feed(piece)
        lane.close(Findings())

    works = (lambda: peer.validate(json.loads(text)), stream, lambda: Findings().mend(schema, text))
    return dict(zip(_SERIES, map(_microseconds, works), strict=True))


def report(chart: Path | None) -> None:
    measured = {axis: {size: _costs(make(size)) for size in sizes} for axis, (make, sizes) in _AXES.items()}
    print(f"| µs an answer | {' | '.join(_SERIES)} |\n| --- |{' ---: |' * len(_SERIES)}")
    for axis, by_size in measured.items():
        for size, costs in by_size.items():
            print(f"| {axis} {size} | {' | '.join(f'{cost:,.1f}' for cost in costs.values())} |")
    if chart is not None:
        chart.write_text("\n".join(_drawn(measured)) + "\n", encoding="utf-8")


def _drawn(measured: dict[str, Costs]) -> Iterator[str]:
    yield '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 880 300" style="font:12px sans-serif">'
    yield '<rect width="880" height="300" fill="#fff"/>'
    for at, (name, colour) in enumerate(_SERIES.items()):
        yield f'<text x="{70 + 150 * at}" y="20" fill="{colour}" font-weight="bold">{name}</text>'
    for power in range(_DECADES):
        y = _height_of(10**power)
        yield f'<path d="M70 {y}H860" stroke="#d8dee4"/>'
        yield f'<text x="64" y="{y + 4}" text-anchor="end">{10**power:,} µs</text>'
    for panel, (axis, by_size) in enumerate(measured.items()):
        left = 85 + _PANEL * panel
        xs = [left + (_PANEL - 50) * at // (len(by_size) - 1) for at in range(len(by_size))]
        yield f'<text x="{left + 110}" y="288" text-anchor="middle">{axis}</text>'
        for x, size in zip(xs, by_size, strict=True):
            yield f'<text x="{x}" y="268" text-anchor="middle">{size}</text>'
        for name, colour in _SERIES.items():
            points = (f"{x},{_height_of(costs[name])}" for x, costs in zip(xs, by_size.values(), strict=True))
            yield f'<polyline points="{" ".join(points)}" fill="none" stroke="{colour}" stroke-width="2"/>'
    yield "</svg>"


def _height_of(microseconds: float) -> int:
    return round(240 - _HEIGHT * math.log10(microseconds) / (_DECADES - 1))
