"""A few calls are far slower than the rest, by chance. What does hedging save, and what does it cost?"""

from argparse import Namespace
from dataclasses import dataclass
from itertools import islice

import uvloop

from ..eviction.table import print_heading, print_row
from ..overhead.contenders.base import Contender
from ..overhead.targets import Verdict
from ..overhead.testbed import Bench, empty_bench
from .callers import Outcome, percentile, play, steady_orders
from .gateways import AUTO, HEDGED
from .replica import SPREAD
from .server import LongTail, running_replicas, totals_of
from .tables import error_summary, print_verdicts

_REPLICAS = 3
_TAIL = LongTail(median_seconds=0.1, slow_share=0.02, slow_factor=10)
_CALLS_PER_SECOND = 150
_WARM_UP_CALLS = 600
_PATIENCE_SECONDS = 30
_MOST_P99_RATIO = 0.5
_MOST_EXTRA_SHARE = 0.05


@dataclass(frozen=True)
class Tail:
    outcomes: list[Outcome]
    extra_share: float

    def milliseconds(self, share: float) -> float:
        return percentile([outcome.seconds for outcome in self.outcomes], share) * 1000


def run(options: Namespace) -> None:
    print(
        f"{_REPLICAS} replicas. Times are log-normal, with median {_TAIL.median_seconds * 1000:g} ms "
        f"and sigma {SPREAD}; {_TAIL.slow_share:.0%} take {_TAIL.slow_factor:g} times as long. "
        f"{options.calls:,} calls at {_CALLS_PER_SECOND} a second are timed, after {_WARM_UP_CALLS}. "
        "Extra calls are counted over all.\n"
    )
    print_heading("calls", "hedge", "p50, ms", "p99, ms", "extra upstream calls", "errors")
    with empty_bench(options.peers_dir, _REPLICAS) as bench:
        verdicts = [each for stream in (False, True) for each in _compare(bench, stream, options.calls)]
    print_verdicts(verdicts)


def _compare(bench: Bench, stream: bool, calls: int) -> list[Verdict]:
    kind = "streamed" if stream else "plain"
    off, on = (_measure(bench, contender, stream, calls) for contender in (AUTO, HEDGED))
    for name, tail in (("off", off), ("on", on)):
        times = (f"{tail.milliseconds(share):,.0f}" for share in (0.5, 0.99))
        print_row(kind, name, *times, f"{tail.extra_share:.1%}", error_summary(tail.outcomes))
    ratio, extra = on.milliseconds(0.99) / off.milliseconds(0.99), on.extra_share
    all_answered = not any(outcome.error for outcome in on.outcomes)
    return [
        Verdict(
            f"{kind}: p99",
            f"at most {_MOST_P99_RATIO} x unhedged",
            f"{ratio:.2f} x",
            all_answered and ratio <= _MOST_P99_RATIO,
        ),
        Verdict(
            f"{kind}: extra calls",
            f"at most {_MOST_EXTRA_SHARE:.0%}",
            f"{extra:.2%}",
            extra <= _MOST_EXTRA_SHARE,
        ),
    ]


def _measure(bench: Bench, contender: Contender, stream: bool, calls: int) -> Tail:
    orders = islice(steady_orders(_CALLS_PER_SECOND, 1, float(stream)), _WARM_UP_CALLS + calls)
    outcomes: list[Outcome] = []
    with running_replicas(bench, bench.upstream_ports, _TAIL), bench.started(contender) as gateway:
        uvloop.run(play(gateway.port, orders, _PATIENCE_SECONDS, outcomes))
        received = sum(totals_of(port).requests for port in bench.upstream_ports)
    outcomes.sort(key=lambda outcome: outcome.due_at)
    return Tail(outcomes[_WARM_UP_CALLS:], received / len(outcomes) - 1)
