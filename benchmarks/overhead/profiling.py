"""Where a Python contender spends its time, sampled by py-spy in runs that yield no figures."""

import signal
from pathlib import Path

from .environments import installed_program
from .errors import UnavailableError
from .processes import Command, spawned
from .testbed import Bench
from .trial import Trial

_SECONDS_PER_CASE = 5


def record(bench: Bench, trials: list[Trial], output: Path) -> None:
    """Write a flame graph if the name ends in .svg, and otherwise folded stacks with their counts."""
    shape = "flamegraph" if output.suffix == ".svg" else "raw"
    options = ["--nonblocking", "--rate=500", f"--format={shape}", f"--output={output.resolve()}"]
    program = installed_program("py-spy", bench.peers)
    command = Command([program, "record", *options, f"--pid={trials[0].server.pid}"])
    with spawned(command, bench.load_core, bench.folder, "py-spy.log") as child:
        for trial in trials:
            trial.throughput(_SECONDS_PER_CASE)
        child.process.send_signal(signal.SIGINT)
        if child.process.wait(30) != 0:
            raise UnavailableError(f"py-spy failed: {child.last_words()}")
