"""The figures that Warmgate aims for, each beside what was measured."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from .open_streams import OPEN_STREAM_CASES, OPEN_STREAMS
from .results import Results

MEGABYTE = 1_000_000
_SUBJECT = "warmgate"

# The case, the peer, and the most CPU per request as a multiple of that peer's.
_CPU_TARGETS = (
    ("hit-1k", "nginx", 1.25),
    ("forward-1k", "vllm-router", 1.0),
    ("forward-200k", "vllm-router", 1.0),
    ("miss-1k", "vllm-router", 2.0),
    ("miss-200k", "vllm-router", 2.0),
    ("stream", "vllm-router", 1.1),
    ("stream-miss", "vllm-router", 2.0),
    ("stream-translated", "litellm", 0.1),
)
_TRANSLATION_FACTOR = 1.6
_CHECKED_STREAM_FACTOR = 1.3
_CHECKED_ANSWER_MICROSECONDS = 30
_POOL = "warmgate-pool"
_POOL_CASES = ("route-1k", "route-200k")
_POOL_FACTOR = 0.5
_IN_MEMORY = "warmgate-memory"
_IN_MEMORY_CPU_TARGETS = (
    ("miss-1k", "vllm-router", 1.4),
    ("miss-200k", "vllm-router", 1.4),
    ("stream-miss", "vllm-router", 1.1),
)
_TEAM, _BARE = "warmgate-team", "warmgate-bare"
_TEAM_TARGETS = (("hit-1k", 1.2), ("miss-1k", 1.2), ("forward-1k", None), ("stream", None))
# With keys, limits, metrics and persistence: the contender, the case, the peer, and the most.
_ALL_ON_TARGETS = (
    (_TEAM, "hit-1k", "nginx", 1.5),
    (_TEAM, "forward-1k", "vllm-router", 1.0),
    (_TEAM, "forward-200k", "vllm-router", 1.0),
    (_TEAM, "miss-1k", "vllm-router", 1.75),
    (_TEAM, "stream", "vllm-router", 1.0),
    ("warmgate-team-pool", "route-1k", "smg", 0.4),
    ("warmgate-team-pool", "route-200k", "smg", 0.4),
)
_START_SECONDS = 0.5
_IDLE_MEGABYTES = 60
_OPEN_STREAMS_MEGABYTES = 150


@dataclass(frozen=True)
class Verdict:
    subject: str
    target: str
    measured: str = "-"
    met: bool | None = None  # None: not measured, or only for comparison

    @property
    def outcome(self) -> str:
        if self.met is None:
            return "not measured" if self.measured == "-" else "-"
        return "met" if self.met else "**missed**"


def verdicts(results: Results) -> list[Verdict]:
    open_streams = (_open_streams(results, case.name) for case in OPEN_STREAM_CASES)
    return [*_cpu(results), *_checking(results), *_footprint(results), *open_streams]


def _cpu(results: Results) -> Iterator[Verdict]:
    for contender, case, peer, limit in _ALL_ON_TARGETS:
        yield _ratio(f"{case}, everything on", results.cpu_ratios(case, contender, peer), peer, limit)
    for case, peer, limit in _CPU_TARGETS:
        yield _ratio(case, results.cpu_ratios(case, _SUBJECT, peer), peer, limit)
    translated = results.cpu_ratios("stream-translated", _SUBJECT, _SUBJECT, peer_case="stream")
    yield _ratio("stream-translated", translated, "its own stream", _TRANSLATION_FACTOR)
    for case, peer, limit in _IN_MEMORY_CPU_TARGETS:
        yield _ratio(f"{case}, persist off", results.cpu_ratios(case, _IN_MEMORY, peer), peer, limit)
    for case in _POOL_CASES:
        yield _ratio(f"{case}, a pool", results.cpu_ratios(case, _POOL, "smg"), "smg", _POOL_FACTOR)
        yield _ratio(f"{case}, a pool", results.cpu_ratios(case, _POOL, _SUBJECT), "one target", None)
    for case, most in _TEAM_TARGETS:
        yield _ratio(
            f"{case}, limits and metrics", results.cpu_ratios(case, _TEAM, _BARE), "none of them", most
        )


def _checking(results: Results) -> Iterator[Verdict]:
    ratios = results.cpu_ratios("json-stream", _SUBJECT, _SUBJECT, peer_case="json-stream-unchecked")
    yield _ratio("json-stream", ratios, "unchecked", _CHECKED_STREAM_FACTOR)
    rounds = (results.rounds(case, _SUBJECT) for case in ("json-1k", "json-1k-unchecked"))
    added = [ours.throughput.cpu_us - bare.throughput.cpu_us for ours, bare in zip(*rounds, strict=False)]
    target = f"adds under {_CHECKED_ANSWER_MICROSECONDS} µs"
    if not added:
        yield Verdict("json-1k", target)
        return
    measured = f"{median(added):.0f} µs (rounds: {min(added):.0f} to {max(added):.0f})"
    yield Verdict("json-1k", target, measured, median(added) < _CHECKED_ANSWER_MICROSECONDS)


def _ratio(name: str, ratios: list[float], peer: str, limit: float | None) -> Verdict:
    target = f"none; against {peer}" if limit is None else f"at most {limit} x {peer}"
    if not ratios:
        return Verdict(name, target)
    measured = f"{median(ratios):.2f} x (rounds: {min(ratios):.2f} to {max(ratios):.2f})"
    return Verdict(name, target, measured, None if limit is None else median(ratios) <= limit)


def _footprint(results: Results) -> Iterator[Verdict]:
    start, idle = ("start", f"at most {_START_SECONDS} s"), ("idle memory", f"at most {_IDLE_MEGABYTES} MB")
    footprint = results.footprints.get(_SUBJECT)
    if footprint is None:
        yield from (Verdict(*start), Verdict(*idle))
        return
    seconds, megabytes = median(footprint.start_seconds), footprint.idle_bytes / MEGABYTE
    yield Verdict(*start, f"{seconds:.2f} s", seconds <= _START_SECONDS)
    yield Verdict(*idle, f"{megabytes:.1f} MB", megabytes <= _IDLE_MEGABYTES)


def _open_streams(results: Results, case: str) -> Verdict:
    target = f"{OPEN_STREAMS:,} add under {_OPEN_STREAMS_MEGABYTES} MB"
    if case not in results.open_streams_bytes:
        return Verdict(case, target)
    megabytes = results.open_streams_bytes[case] / MEGABYTE
    return Verdict(case, target, f"{megabytes:.1f} MB", megabytes < _OPEN_STREAMS_MEGABYTES)
