"""CPU per request of one process alone, of one in a cluster, and of two workers."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from ..overhead import proctree
from ..overhead.calls import call_for
from ..overhead.cases import CASES
from ..overhead.contenders.warmgate import Warmgate, WarmgateForATeam
from ..overhead.schedule import turn_order
from ..overhead.testbed import Bench
from ..overhead.trial import Trial
from .nodes import Node, Valkey

_CASES = ("hit-1k", "forward-1k", "miss-1k", "stream")
_HEAD = """\
| Case | Limits | No cluster, µs | One worker, µs | Two workers, µs | Two against one | Valkey, µs |
|---|---|---:|---:|---:|---:|---:|"""


def report(bench: Bench, valkey: Valkey, rounds: int, has_both_cores: bool) -> Iterator[str]:
    """Either way the load, the upstream and Valkey are on the first core."""
    yield _HEAD
    for alone, limits, names in ((Warmgate(), "none", _CASES), (WarmgateForATeam(), "all", _CASES[:3])):
        with ExitStack() as running:
            contenders = alone, Node(valkey, 1, alone), Node(valkey, 2, alone)
            servers = [running.enter_context(bench.started(each)) for each in contenders]
            for server in servers if has_both_cores else ():
                proctree.allow_cores(server.pid, {bench.load_core, bench.contender_core})
            for case in (each for each in CASES if each.name in names):
                trials = [Trial(bench, server, case, call_for(case, "minimal")) for server in servers]
                yield f"| {case.name} | {limits} | {_measure(trials, valkey, rounds)} |"


def _measure(trials: list[Trial], valkey: Valkey, rounds: int) -> str:
    ours: dict[Trial, list[float]] = defaultdict(list)
    valkeys: dict[Trial, list[float]] = defaultdict(list)
    for trial in trials:
        trial.warm_up()
    for number in range(rounds):
        for trial in turn_order(trials, number):
            before = proctree.cpu_seconds(valkey.pid)
            throughput = trial.throughput(1.0, is_confined=False)
            ours[trial].append(throughput.cpu_us)
            valkeys[trial].append((proctree.cpu_seconds(valkey.pid) - before) * 1e6 / throughput.requests)
    ratios = [two / one for one, two in zip(ours[trials[1]], ours[trials[2]], strict=True)]
    spread = f"{median(ratios):.2f} x ({min(ratios):.2f} to {max(ratios):.2f})"
    costs = (f"{median(ours[trial]):,.0f}" for trial in trials)
    return " | ".join([*costs, spread, f"{median(valkeys[trials[2]]):,.1f}"])
