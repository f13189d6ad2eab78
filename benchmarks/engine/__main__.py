"""Prints the tables of docs/cache-library.md. The peers are pinned in benchmarks/peers/engine.txt."""

import argparse

from benchmarks.engine import churn, million, misses, pauses, sharding, tries, waste
from benchmarks.engine.measuring import hardware

SECTIONS = {
    "million": million.report,
    "misses": misses.report,
    "sharding": sharding.report,
    "churn": churn.report,
    "pauses": pauses.report,
    "waste": waste.report,
    "tries": tries.report,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.engine", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    sections = parser.parse_args().only
    print(hardware())
    for section in sections:
        print(f"\n{SECTIONS[section]()}", flush=True)


if __name__ == "__main__":
    main()
