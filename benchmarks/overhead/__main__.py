"""Run the benchmark. The report goes to standard output and progress to standard error."""

import shutil

import msgspec

from . import options, report
from .errors import UnavailableError
from .processes import run_and_exit
from .schedule import Schedule
from .testbed import open_bench


def main() -> int:
    chosen = options.parse()
    for program in ("wrk", "taskset"):
        if shutil.which(program) is None:
            raise UnavailableError(f"{program} is not installed")
    with open_bench(chosen.peers_dir.resolve()) as bench:
        schedule = Schedule(bench, options.plan_from(chosen))
        schedule.run()
        print(report.render(schedule.results), flush=True)
        if chosen.json:
            chosen.json.write_bytes(msgspec.json.format(msgspec.json.encode(schedule.results)))
        if chosen.profile:
            schedule.profile(chosen.profile)
    return 1 if schedule.results.missing or schedule.results.failures else 0


if __name__ == "__main__":
    run_and_exit(main)
