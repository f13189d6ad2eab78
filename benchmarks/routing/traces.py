"""The LLM traces, replayed through each contender against the same simulated pool.

The trace and the replicas run on a fast clock, but a gateway's work and the sockets do not speed up with it.
So time to first token is the replica's own, on that clock, plus the real time that was added around it.
Multiplying that addition too would mostly measure the gateways' CPU, many times over.
"""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

import uvloop

from ..eviction.table import print_heading, print_row
from ..overhead.checks import require
from ..overhead.contenders.base import Contender
from ..overhead.targets import Verdict
from ..overhead.testbed import Bench, empty_bench
from . import workload
from .callers import Order, Outcome, percentile, play
from .gateways import AUTO, ROUND_ROBIN, SMG
from .prompts import Prompts
from .replica import BLOCK_TOKENS, CACHE_BLOCKS, SLOWDOWN_PER_REQUEST, TOKEN_SECONDS, Totals
from .server import Engine, running_replicas, totals_of
from .tables import error_summary, print_verdicts
from .workload import REPLICAS, Request

CONTENDERS = (AUTO, ROUND_ROBIN, SMG)
_PATIENCE_SECONDS = 120
_LEAST_OF_IDEAL = 0.97
_MOST_IMBALANCE = 1.5
_COLUMNS = (
    "", "block reuse", "of one cache", "busiest: prefill", "busiest: requests", "prefill utilisation",
    "first token: mean, s", "p95, s", "of the mean, added, ms", "late: p50 / p99, ms", "errors",
)  # fmt: skip


@dataclass(frozen=True)
class Replay:
    totals: list[Totals]
    outcomes: list[Outcome]
    speed: float

    @property
    def prefilled_blocks(self) -> int:
        return sum(each.prefilled_blocks for each in self.totals)

    @property
    def reuse(self) -> float:
        reused = sum(each.reused_blocks for each in self.totals)
        return reused / (reused + self.prefilled_blocks)

    @property
    def prefill_imbalance(self) -> float:
        return _over_mean([each.prefilled_blocks for each in self.totals])

    @property
    def request_imbalance(self) -> float:
        return _over_mean([each.requests for each in self.totals])

    @property
    def answered(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.error is None]

    @property
    def added_seconds(self) -> list[float]:
        return [each.first_token_seconds - each.replica_seconds / self.speed for each in self.answered]

    @property
    def first_token_seconds(self) -> list[float]:
        return [
            each.replica_seconds + added
            for each, added in zip(self.answered, self.added_seconds, strict=True)
        ]


def run(options: Namespace) -> None:
    print(
        f"{REPLICAS} replicas, each an LRU of {CACHE_BLOCKS:,} blocks. "
        f"A token takes {TOKEN_SECONDS * 1000:g} ms, and {SLOWDOWN_PER_REQUEST:.0%} more for each other "
        "request that is decoding. The busiest replica is given over the mean. "
        "Added time and the replay's lateness are in real milliseconds."
    )
    contenders = [contender for contender in CONTENDERS if contender.name in options.contenders]
    with empty_bench(options.peers_dir, REPLICAS) as bench:
        for trace in options.traces:
            _compare(bench, trace, contenders, options)


def _compare(bench: Bench, trace: str, contenders: list[Contender], options: Namespace) -> None:
    requests = workload.load(trace)
    speed = options.speed or round(requests[-1].at / 60)
    engine = Engine(workload.prefill_rate(requests, options.utilisation), speed)
    requests = requests[: options.requests]
    ideal = workload.ideal_reuse(requests)
    print(
        f"\n## {trace}\n\n{len(requests):,} requests at {speed:g} times their speed. "
        f"One cache of the summed size reuses {ideal:.1%}. "
        f"Replicas prefill {engine.prefill_rate:,.0f} tokens a second.\n"
    )
    print_heading(*_COLUMNS)
    capacity_blocks = REPLICAS * requests[-1].at * engine.prefill_rate / BLOCK_TOKENS
    replays = {}
    for contender in contenders:
        replays[contender.name] = _replay(bench, contender, requests, engine)
        print_row(contender.name, *_cells(replays[contender.name], ideal, capacity_blocks))
    if AUTO.name in replays:
        print_verdicts(list(verdicts(replays[AUTO.name], replays.get(SMG.name), ideal)))


def _replay(bench: Bench, contender: Contender, requests: Sequence[Request], engine: Engine) -> Replay:
    prompts, outcomes = Prompts(), list[Outcome]()
    orders = (
        Order(each.at / engine.speed, prompts.body(each.blocks, each.output_tokens)) for each in requests
    )
    with running_replicas(bench, bench.upstream_ports, engine), bench.started(contender) as gateway:
        uvloop.run(play(gateway.port, orders, _PATIENCE_SECONDS, outcomes))
        replay = Replay([totals_of(port) for port in bench.upstream_ports], outcomes, engine.speed)
    require(bool(replay.answered), f"{contender.name} answered nothing; errors: {error_summary(outcomes)}")
    return replay


def _cells(replay: Replay, ideal: float, capacity_blocks: float) -> Iterator[str]:
    yield from (f"{replay.reuse:.2%}", f"{replay.reuse / ideal:.1%}")
    yield from (f"{replay.prefill_imbalance:.2f}", f"{replay.request_imbalance:.2f}")
    yield f"{replay.prefilled_blocks / capacity_blocks:.0%}"
    yield from (
        f"{fmean(replay.first_token_seconds):.2f}",
        f"{percentile(replay.first_token_seconds, 0.95):.2f}",
    )
    yield f"{fmean(replay.added_seconds) * 1000:.1f}"
    lateness = [max(0, each.sent_at - each.due_at) * 1000 for each in replay.outcomes]
    yield f"{percentile(lateness, 0.5):.1f} / {percentile(lateness, 0.99):.1f}"
    yield error_summary(replay.outcomes)


def verdicts(ours: Replay, peer: Replay | None, ideal: float) -> Iterator[Verdict]:
    errors = len(ours.outcomes) - len(ours.answered)
    yield Verdict("errors", "none", str(errors), errors == 0)
    share, imbalance = ours.reuse / ideal, ours.prefill_imbalance
    yield Verdict(
        "block reuse",
        f"at least {_LEAST_OF_IDEAL:.0%} of one cache's",
        f"{share:.1%}",
        share >= _LEAST_OF_IDEAL,
    )
    yield Verdict(
        "busiest replica's prefill",
        f"under {_MOST_IMBALANCE} x the mean",
        f"{imbalance:.2f} x",
        imbalance < _MOST_IMBALANCE,
    )
    reuse, wait = ("block reuse", "no less than SMG's"), ("mean time to first token", "lower than SMG's")
    if peer is None:
        yield from (Verdict(*reuse), Verdict(*wait))
        return
    yield Verdict(*reuse, f"{ours.reuse:.2%} against {peer.reuse:.2%}", ours.reuse >= peer.reuse)
    our_wait, their_wait = fmean(ours.first_token_seconds), fmean(peer.first_token_seconds)
    yield Verdict(*wait, f"{our_wait:.2f} s against {their_wait:.2f} s", our_wait < their_wait)


def _over_mean(values: list[int]) -> float:
    return max(values) / fmean(values)
