"""Verdicts on the test suite, and how early invalid answers to real schemas are stopped."""

import json
import statistics
from pathlib import Path

from .corpora import real_cases, stopped_at, suite_cases


def report(folder: Path) -> None:
    for draft in ("draft7", "draft2020-12"):
        right = [
            is_valid != bool(case.schema.problems(json.dumps(value)))
            for case in suite_cases(folder, draft)
            for value, is_valid in case.instances
        ]
        print(f"{draft}: {sum(right)} of {len(right)} verdicts right")
    valid, shares = [], []
    for case in real_cases(folder):
        for value, is_valid in case.instances:
            stop = stopped_at(case.schema, text := json.dumps(value, ensure_ascii=False))
            if is_valid:
                valid.append(stop is None)
            else:
                shares.append((stop or len(text)) / len(text))
    early = [share for share in shares if share < 1]
    print(f"valid instances let through: {sum(valid)} of {len(valid)}")
    print(
        f"invalid ones stopped before their last character: {len(early) / len(shares):.1%} of {len(shares)}"
    )
    print(f"the median one of those is stopped after {statistics.median(early):.0%} of its text")
