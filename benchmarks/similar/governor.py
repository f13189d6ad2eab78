"""python -m benchmarks.similar.governor [--seeds N] [--matches N] [--limit SHARE]

Simulates a tier under `max_wrong_hits`, with a judge that errs both ways. Scores are even from FLOOR to 1.
"""

import argparse
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import exp, log1p
from statistics import median

from benchmarks.eviction.table import print_heading, print_row
from warmgate.similar.governor import Audit, Governor, is_evidence

FLOOR = 0.8
AUDIT_SHARE = 0.02

# The chance that a match with a given score is wrong, in multiples of the limit.
Curve = Callable[[float], float]


def flat(level: float) -> Curve:
    return lambda score: level


def falling(score: float) -> float:
    return 30 * exp(-60 * (score - FLOOR))


def look_alikes_on_top(score: float) -> float:
    return 8 if score > 0.97 else 0.1


@dataclass(frozen=True)
class Traffic:
    name: str
    curve: Curve
    second_half: Curve | None = None


@dataclass(frozen=True)
class Judge:
    misses: float
    false_alarms: float


TRAFFIC = (
    Traffic("clean: 0.1 of the limit", flat(0.1)),
    Traffic("half the limit", flat(0.5)),
    Traffic("just over: 1.1", flat(1.1)),
    Traffic("falling with the score", falling),
    Traffic("look-alikes on top", look_alikes_on_top),
    Traffic("drift: 0.1 to 2", flat(0.1), flat(2)),
    Traffic("drift: 0.1 to 10", flat(0.1), flat(10)),
)
JUDGES = (Judge(0, 0), Judge(0.2, 0), Judge(0.2, 0.002), Judge(0.2, 0.02), Judge(0.5, 0))


@dataclass
class Run:
    """Hits are counted by their expected numbers, so that only the governor's luck varies."""

    served: float = 0
    wrong: float = 0
    matches: float = 0
    wrong_matches: float = 0
    audits: int = 0
    audits_to_first_hit: int | None = None
    tightenings: int = 0
    served_over_limit: float = 0


@cache
def mean_above(curve: Curve, threshold: float) -> float:
    return sum(curve(threshold + (1 - threshold) * (step + 0.5) / 400) for step in range(400)) / 400


def simulate(traffic: Traffic, judge: Judge, limit: float, matches: int, seed: int) -> Run:
    chance, governor, run = random.Random(seed), Governor(), Run()
    threshold = governor.threshold(FLOOR, limit)
    while run.matches < matches:
        curve = traffic.second_half if traffic.second_half and run.matches >= matches / 2 else traffic.curve
        # Jump to the next match whose audit is evidence.
        passed = 1
        if not is_evidence(threshold is None, chance.random(), AUDIT_SHARE):
            passed += 1 + int(chance.expovariate(-log1p(-AUDIT_SHARE)))
        run.matches += passed
        run.wrong_matches += passed * limit * mean_above(curve, FLOOR)
        if threshold is not None:
            served = passed * (1 - threshold) / (1 - FLOOR)
            run.served += served
            run.wrong += served * limit * mean_above(curve, threshold)
            run.served_over_limit += served * (mean_above(curve, threshold) > 1)
        score = chance.uniform(FLOOR, 1)
        is_wrong = chance.random() < limit * curve(score)
        governor.record(
            Audit(score, chance.random() < (1 - judge.misses if is_wrong else judge.false_alarms))
        )
        run.audits += 1
        before, threshold = threshold, governor.threshold(FLOOR, limit)
        run.tightenings += before is not None and (threshold is None or threshold > before)
        if threshold is not None and run.audits_to_first_hit is None:
            run.audits_to_first_hit = run.audits
    return run


def summary(runs: list[Run], limit: float) -> list[str]:
    serving = [run for run in runs if run.served]
    served, wrong = sum(run.served for run in runs), sum(run.wrong for run in runs)
    matches, wrong_matches = sum(run.matches for run in runs), sum(run.wrong_matches for run in runs)
    return [
        f"{wrong_matches / matches:.2%}",
        f"{wrong / served:.2%}" if served else "-",
        f"{sum(run.wrong > limit * run.served for run in runs) / len(runs):.0%}",
        f"{(served - wrong) / (matches - wrong_matches):.0%}",
        f"{median(run.audits_to_first_hit for run in serving):,.0f}" if serving else "never",
        f"{sum(run.served_over_limit for run in runs) / len(runs):,.0f}",
        f"{sum(run.tightenings for run in runs) / len(runs):.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.similar.governor")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--matches", type=int, default=200_000)
    parser.add_argument("--limit", type=float, default=0.01)
    arguments = parser.parse_args()
    limit = arguments.limit
    print(
        f"Limit {limit:.1%}; {arguments.seeds} runs of {arguments.matches:,} matches; drift begins half way."
    )
    print("The governor assumes that the judge misses at most 20%. With no governor, recall is 100%.\n")
    print_heading(
        "traffic",
        "judge's misses / false alarms",
        "wrong, no governor",
        "wrong, governed",
        "runs over the limit",
        "recall kept",
        "audits to first hit",
        "hits served while over",
        "tightenings",
    )
    for traffic in TRAFFIC:
        for judge in JUDGES:
            runs = [
                simulate(traffic, judge, limit, arguments.matches, seed) for seed in range(arguments.seeds)
            ]
            print_row(traffic.name, f"{judge.misses:.0%} / {judge.false_alarms:.1%}", *summary(runs, limit))


if __name__ == "__main__":
    main()
