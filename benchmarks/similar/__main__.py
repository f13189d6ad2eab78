"""python -m benchmarks.similar quality|full|lookup DATA

Measures similar questions through a real server, with its default settings. DATA is a folder of pairs:
lcqmc, qqp, oppo, paws, pawsx_zh and tricky, each a .jsonl file of `a`, `b` and `same`.
"""

import argparse
from pathlib import Path

import uvloop

from ..overhead.processes import run_and_exit
from . import full, lookup, quality


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.similar", description=__doc__)
    commands = parser.add_subparsers(required=True)
    for name, module in (("quality", quality), ("full", full), ("lookup", lookup)):
        command = commands.add_parser(name, description=module.__doc__)
        command.add_argument("data", type=Path)
        command.add_argument("--seed", type=int, default=0)
        module.add_options(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args()
    uvloop.run(arguments.run(arguments))
    return 0


if __name__ == "__main__":
    run_and_exit(main)
