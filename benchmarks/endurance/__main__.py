"""python -m benchmarks.endurance soak | streams | overload"""

import argparse
import resource
import tempfile
from pathlib import Path

from ..overhead import machine
from ..overhead.processes import run_and_exit
from . import overload, soak, streams


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.endurance")
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--keep", type=Path, help="a new folder in which to leave the logs and the data")
    parts = parser.add_subparsers(dest="part", required=True)
    part = parts.add_parser("soak", parents=[common], help="every feature at once, with faults")
    part.add_argument("--minutes", type=float, default=20)
    part.add_argument("--rate", type=float, default=30, help="visits a second")
    part.add_argument("--workers", type=int, default=1, help="more than one needs valkey-server")
    part = parts.add_parser("streams", parents=[common], help="many streams open at once")
    part.add_argument("--count", type=int, default=10_000)
    part.add_argument("--seconds", type=float, default=8, help="that each round holds them")
    part = parts.add_parser("overload", parents=[common], help="ten times capacity")
    part.add_argument("--only", choices=overload.bottlenecks(100), action="append")
    part.add_argument(
        "--capacity",
        type=int,
        choices=range(10, 501, 10),
        default=100,
        metavar="N",
        help="calls a second, in tens",
    )
    part.add_argument("--seconds", type=float, default=6, help="of each overload")
    return parser.parse_args()


def _run(options: argparse.Namespace, folder: Path) -> list[str]:
    if options.part == "soak":
        return soak.run(folder, options.minutes * 60, options.rate, options.workers)
    if options.part == "streams":
        return streams.run(folder, options.count, options.seconds)
    known = overload.bottlenecks(options.capacity)
    return overload.run(folder, {name: known[name] for name in options.only or known}, options.seconds)


def main() -> int:
    options = _options()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    print(machine.describe())
    if options.keep:
        options.keep.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="warmgate-endurance-") as scratch:
        faults = _run(options, (options.keep or Path(scratch)).resolve())
    print("", *([f"FAILED: {fault}" for fault in faults] or ["Passed."]), sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    run_and_exit(main)
