"""The order of a whole run: starts, then each case in alternating rounds, then open streams."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import machine, open_streams, proctree, profiling, wrk
from .calls import call_for
from .cases import Caching, Case
from .contenders.base import Contender
from .contenders.warmgate import Warmgate
from .errors import InvalidRunError, UnavailableError
from .results import Footprint, Results, Sample, Throughput
from .testbed import Bench, Server
from .trial import CONNECTIONS, Trial, direct_latency

# A contender is started once for each round, until its starts have taken this long.
_RESTART_BUDGET_SECONDS = 3


@dataclass(frozen=True)
class Plan:
    contenders: list[Contender]
    cases: list[Case]
    open_stream_cases: list[Case]
    rounds: int
    seconds: float
    headers: str

    @property
    def latency_seconds(self) -> float:
        return self.seconds * 0.4

    def describe(self) -> str:
        slow = [each for each in self.contenders if each.most_rounds < self.rounds]
        fewer = ", ".join(f"{each.name}: {each.most_rounds}" for each in slow)
        exceptions = f" ({fewer})" if slow else ""
        return (
            f"Medians of {self.rounds} rounds{exceptions} of {self.seconds:g} s, "
            f"on {CONNECTIONS} connections, with {self.headers} request headers and wrk {wrk.version()}."
        )


def turn_order(trials: list[Trial], round_number: int) -> list[Trial]:
    """Forwards, then backwards, so that a steady drift favours nobody."""
    return trials[::-1] if round_number % 2 else trials[:]


class Schedule:
    def __init__(self, bench: Bench, plan: Plan) -> None:
        self._bench, self._plan = bench, plan
        self.results = Results(machine.describe(), plan.describe())

    def run(self) -> None:
        interference = machine.Interference({self._bench.load_core, self._bench.contender_core})
        with ExitStack() as running:
            servers = list(self._start_all(running))
            for cases in _together(self._plan.cases):
                self._run_cases(cases, servers)
        if Warmgate.name in self.results.footprints:
            for case in self._plan.open_stream_cases:
                self._hold_streams(case)
        self.results.interference = interference.share()

    def profile(self, output: Path) -> None:
        with self._bench.started(self._profiled()) as server:
            trials = [self._trial(server, case) for case in self._plan.cases]
            for trial in trials:
                trial.warm_up()
            profiling.record(self._bench, trials, output)

    def _profiled(self) -> Warmgate:
        return next((each for each in self._plan.contenders if isinstance(each, Warmgate)), Warmgate())

    def _start_all(self, running: ExitStack) -> Iterator[Server]:
        cases = self._plan.cases + self._plan.open_stream_cases
        for contender in self._plan.contenders:
            if any(map(contender.enters, cases)):
                _progress(f"starting {contender.name}")
                try:
                    yield self._start(contender, running)
                except (UnavailableError, InvalidRunError) as error:
                    self.results.missing[contender.name] = str(error)

    def _start(self, contender: Contender, running: ExitStack) -> Server:
        starts: list[float] = []
        while True:
            with ExitStack() as attempt:
                server = attempt.enter_context(self._bench.started(contender))
                starts.append(server.start_seconds)
                if len(starts) == self._plan.rounds or sum(starts) > _RESTART_BUDGET_SECONDS:
                    server.settled_cpu_seconds()
                    idle = proctree.resident_bytes(server.pid)
                    self.results.footprints[contender.name] = Footprint(contender.version(), starts, idle)
                    running.enter_context(attempt.pop_all())
                    return server

    def _trial(self, server: Server, case: Case) -> Trial:
        return Trial(self._bench, server, case, call_for(case, self._plan.headers))

    def _run_cases(self, cases: list[Case], servers: list[Server]) -> None:
        warmed = [(case, self._warmed_trials(case, servers)) for case in cases]
        for round_number in range(self._plan.rounds):
            for case, trials in warmed:
                _progress(f"{case.name}, round {round_number + 1}")
                entered = [trial for trial in trials if round_number < trial.server.contender.most_rounds]
                if entered:
                    self._run_round(case, turn_order(entered, round_number))

    def _warmed_trials(self, case: Case, servers: list[Server]) -> list[Trial]:
        self.results.samples[case.name] = {}
        trials = [self._trial(server, case) for server in servers if server.contender.enters(case)]
        for trial in trials:
            with self._noting_failure(case, trial.name):
                trial.warm_up()
        return trials

    def _run_round(self, case: Case, trials: list[Trial]) -> None:
        # The runs whose CPU is compared come back to back, ahead of all the latency runs.
        throughputs: dict[str, Throughput] = {}
        for trial in self._still_valid(case, trials):
            with self._noting_failure(case, trial.name):
                throughputs[trial.name] = trial.throughput(self._plan.seconds)
        seconds = self._plan.latency_seconds
        direct = direct_latency(self._bench, case, call_for(case, self._plan.headers), seconds)
        for trial in self._still_valid(case, trials):
            with self._noting_failure(case, trial.name):
                sample = Sample(throughputs[trial.name], trial.latency(seconds), direct)
                self.results.samples[case.name].setdefault(trial.name, []).append(sample)

    def _hold_streams(self, case: Case) -> None:
        _progress(case.name)
        call = call_for(case, self._plan.headers)
        with self._noting_failure(case, Warmgate.name), self._bench.started(Warmgate()) as server:
            self.results.open_streams_bytes[case.name] = open_streams.added_bytes(self._bench, server, call)

    def _still_valid(self, case: Case, trials: list[Trial]) -> list[Trial]:
        return [trial for trial in trials if trial.name not in self.results.failures.get(case.name, {})]

    @contextmanager
    def _noting_failure(self, case: Case, contender: str) -> Iterator[None]:
        try:
            yield
        except (InvalidRunError, UnavailableError) as error:
            _progress(f"{contender} failed {case.name}: {error}")
            self.results.fail(case.name, contender, str(error))


def _together(cases: list[Case]) -> list[list[Case]]:
    """Cases that are compared with each other alternate their rounds."""
    streams = [case for case in cases if case.stream and case.caching is Caching.BYPASS and not case.schema]
    with_schemas = [case for case in cases if case.schema]
    return [[case] for case in cases if case not in streams + with_schemas] + [streams, with_schemas]


def _progress(message: str) -> None:
    print(message, file=sys.stderr)
