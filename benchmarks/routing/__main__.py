"""The command line. Each benchmark prints Markdown."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from types import ModuleType

from ..overhead import machine
from ..overhead.options import add_peers_dir, add_selection
from ..overhead.processes import run_and_exit
from . import faults, hedging, local_models, traces, workload


def main() -> int:
    options = _parser().parse_args()
    options.peers_dir = options.peers_dir.resolve()
    interference = machine.Interference(set(machine.two_cores()))
    print(f"# Routing: {options.benchmark}\n\n{machine.describe()}.")
    options.run(options)
    print(f"\nOther programs took {interference.share():.0%} of the two cores meanwhile.")
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="python -m benchmarks.routing", description="Measure what routing does for callers."
    )
    benchmarks = parser.add_subparsers(dest="benchmark", required=True)

    def add(name: str, module: ModuleType, summary: str) -> ArgumentParser:
        command = benchmarks.add_parser(name, help=summary, description=module.__doc__)
        command.set_defaults(run=module.run)
        add_peers_dir(command)
        return command

    command = add("traces", traces, "prefix reuse and time to first token, beside round robin and SMG")
    add_selection(command, "--traces", list(workload.TRACES))
    add_selection(command, "--contenders", [each.name for each in traces.CONTENDERS])
    _add_number(command, "--speed", float, 1, None, "of the trace's clock; by default a trace takes a minute")
    _add_number(command, "--utilisation", float, 0.01, workload.UTILISATION, "of prefill under round robin")
    _add_number(command, "--requests", int, 100, None, "replay only so many, from the start")

    command = add("faults", faults, "what callers see when a replica dies, beside SMG")
    add_selection(command, "--faults", [fault.value for fault in faults.Fault])
    add_selection(command, "--contenders", [each.name for each in faults.CONTENDERS])
    _add_number(
        command, "--recovery-limit", int, 1, 150, "seconds to wait for a restored replica's first call"
    )

    command = add("hedging", hedging, "tail latency with and without hedging")
    _add_number(command, "--calls", int, 100, 4000, "in each of four runs")

    command = add("local-models", local_models, "two Ollama servers, beside round robin")
    _add_number(command, "--conversations", int, 2, 4, "and as many slots in each server")
    _add_number(command, "--turns", int, 2, 5, "in each conversation")
    return parser


def _add_number(
    command: ArgumentParser,
    flag: str,
    kind: Callable[[str], float],
    least: float,
    default: float | None,
    meaning: str,
) -> None:
    def number(text: str) -> float:
        if not least <= kind(text) < math.inf:
            raise ArgumentTypeError(f"must be at least {least}")
        return kind(text)

    shown = "" if default is None else f"; default: {default}"
    command.add_argument(flag, type=number, default=default, metavar="N", help=meaning + shown)


if __name__ == "__main__":
    run_and_exit(main)
