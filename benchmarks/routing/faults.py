"""The busiest of three replicas is killed, frozen or made to fail under steady load, and later restored.

The fault outlasts the callers' patience, so a call that only waits for a frozen replica counts as an error.
A replica that returns 500s still passes health checks, as one whose engine alone has failed can.
"""

import asyncio
import signal
import time
from argparse import Namespace
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from enum import Enum
from itertools import takewhile

import uvloop

from ..eviction.table import print_heading, print_row
from ..overhead import client
from ..overhead.checks import require
from ..overhead.contenders.base import Contender
from ..overhead.processes import Child
from ..overhead.targets import Verdict
from ..overhead.testbed import Bench, empty_bench
from .callers import Outcome, play, steady_orders
from .gateways import AUTO, SMG
from .server import Engine, running_replicas
from .tables import error_summary, print_verdicts

CONTENDERS = (AUTO, SMG)
_REPLICAS = 3
_ENGINE = Engine(prefill_rate=20_000)
_CALLS_PER_SECOND = 30
_OUTPUT_TOKENS = 20
_PATIENCE_SECONDS = 10
_HEALTHY_SECONDS = 5
_FAULT_SECONDS = 15
_COLUMNS = (
    "fault",
    "",
    "calls",
    "errors",
    "streams under way, broken",
    "slowest call, s",
    "traffic again after, s",
)


class Fault(Enum):
    KILLED = "killed"
    FROZEN = "frozen"
    FAILING = "500s"


@dataclass
class Episode:
    outcomes: list[Outcome] = field(default_factory=list)
    victim: int | None = None  # its port
    restored_at: float = 0

    def broken_under_way(self, outcome: Outcome) -> bool:
        """No gateway can move a stream whose first content has reached the caller."""
        return (
            outcome.error is not None
            and outcome.first_token_at is not None
            and outcome.replica_port == self.victim
        )

    @property
    def judged(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if not self.broken_under_way(outcome)]

    @property
    def recovery_seconds(self) -> float | None:
        """Until the first new call that the restored replica answered."""
        waits = (
            each.sent_at - self.restored_at for each in self.outcomes if each.replica_port == self.victim
        )
        return min((wait for wait in waits if wait >= 0), default=None)


class Pool:
    """Replicas in processes of their own."""

    def __init__(self, bench: Bench, running: ExitStack) -> None:
        self._bench, self._running = bench, running
        self._children = {port: self._start(port) for port in bench.upstream_ports}

    def damage(self, port: int, fault: Fault) -> None:
        if fault is Fault.FAILING:
            client.get(port, "/fail")
        else:
            self._children[port].process.send_signal(
                signal.SIGKILL if fault is Fault.KILLED else signal.SIGSTOP
            )

    def restore(self, port: int, fault: Fault) -> None:
        match fault:
            case Fault.KILLED:
                self._children[port] = self._start(port)
            case Fault.FROZEN:
                self._children[port].process.send_signal(signal.SIGCONT)
            case Fault.FAILING:
                client.get(port, "/mend")

    def _start(self, port: int) -> Child:
        return self._running.enter_context(running_replicas(self._bench, [port], _ENGINE))


def run(options: Namespace) -> None:
    print(
        f"{_REPLICAS} replicas and {_CALLS_PER_SECOND} calls a second, half of them streamed, "
        f"of about 0.5 s each. The fault lasts {_FAULT_SECONDS} s. "
        f"Callers give up after {_PATIENCE_SECONDS} s, and do not retry.\n"
    )
    print_heading(*_COLUMNS)
    verdicts = []
    with empty_bench(options.peers_dir, _REPLICAS) as bench:
        for fault in map(Fault, options.faults):
            for contender in (each for each in CONTENDERS if each.name in options.contenders):
                episode = _stage(bench, contender, fault, options.recovery_limit)
                print_row(fault.value, contender.name, *_cells(episode, options.recovery_limit))
                if contender is AUTO:
                    errors = error_summary(episode.judged)
                    verdicts.append(Verdict(fault.value, "no errors", errors, errors == "0"))
    print_verdicts(verdicts)


def _stage(bench: Bench, contender: Contender, fault: Fault, recovery_limit: int) -> Episode:
    with ExitStack() as running:
        pool = Pool(bench, running)
        gateway = running.enter_context(bench.started(contender))
        return uvloop.run(_under_load(gateway.port, pool, fault, recovery_limit))


async def _under_load(port: int, pool: Pool, fault: Fault, recovery_limit: int) -> Episode:
    episode = Episode()
    script = asyncio.create_task(_script(episode, pool, fault, recovery_limit))
    orders = takewhile(lambda _: not script.done(), steady_orders(_CALLS_PER_SECOND, _OUTPUT_TOKENS, 0.5))
    await play(port, orders, _PATIENCE_SECONDS, episode.outcomes)
    await script
    return episode


async def _script(episode: Episode, pool: Pool, fault: Fault, recovery_limit: int) -> None:
    await asyncio.sleep(_HEALTHY_SECONDS)
    served = Counter(outcome.replica_port for outcome in episode.outcomes if outcome.replica_port)
    require(bool(served), f"nothing was answered before the fault; errors: {error_summary(episode.outcomes)}")
    episode.victim = victim = served.most_common(1)[0][0]
    await asyncio.to_thread(pool.damage, victim, fault)
    await asyncio.sleep(_FAULT_SECONDS)
    await asyncio.to_thread(pool.restore, victim, fault)
    episode.restored_at = time.monotonic()
    for _ in range(recovery_limit):
        await asyncio.sleep(1)
        if episode.recovery_seconds is not None:
            return


def _cells(episode: Episode, recovery_limit: int) -> list[str]:
    judged, recovery = episode.judged, episode.recovery_seconds
    return [
        f"{len(episode.outcomes):,}",
        error_summary(judged),
        str(len(episode.outcomes) - len(judged)),
        f"{max(outcome.seconds for outcome in judged):.2f}",
        f"over {recovery_limit}" if recovery is None else f"{recovery:.1f}",
    ]
