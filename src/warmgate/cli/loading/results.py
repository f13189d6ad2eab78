"""A whole run, and its figures in words, which the terminal and the HTML report share."""

from collections import Counter

from msgspec import Struct

from warmgate.cli.loading.figures import ALL, Percentiles, StepResult
from warmgate.cli.loading.objectives import Verdict

_RANKS = ("p50", "p95", "p99")
COLUMNS = ("load", "req/s", "kind", "requests", "errors", *_RANKS, *(f"ttft {p}" for p in _RANKS), "good/s")
_ENOUGH_FOR_P99 = 100


class Run(Struct, frozen=True, kw_only=True):
    format: int = 1
    url: str
    models: list[str]
    started: str
    seconds_per_step: float
    unique_prompts: bool
    interrupted: bool
    steps: list[StepResult]
    objectives: list[Verdict]


def time_text(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def matrix(run: Run) -> list[list[str]]:
    rows = []
    for step in run.steps:
        has_several = len(step.kinds) > 2
        for kind, figures in step.kinds.items():
            if kind != ALL and not has_several:
                continue
            is_total = kind == ALL
            share = f" ({figures.errors / figures.requests:.1%})" if figures.errors else ""
            rows.append(
                [
                    f"{step.percent:g}%" if is_total else "",
                    f"{step.rate:g}" if is_total else "",
                    kind if has_several else list(step.kinds)[-1],
                    str(figures.requests),
                    f"{figures.errors}{share}",
                    *_times(figures.latency),
                    *_times(figures.first_token),
                    f"{step.answered_rate:.1f}" if is_total else "",
                ]
            )
    return rows


def _times(times: Percentiles | None) -> list[str]:
    return ["-"] * 3 if times is None else [time_text(each) for each in (times.p50, times.p95, times.p99)]


def error_lines(run: Run) -> list[str]:
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for failure in (each for step in run.steps for each in step.failures):
        counts[failure.cause] += failure.requests
        examples.setdefault(failure.cause, failure.example)
    return [
        f"{count} × {cause}" + (f", such as: {examples[cause]}" if examples[cause] else "")
        for cause, count in counts.most_common()
    ]


def caveats(run: Run) -> list[str]:
    lines = ["The run was interrupted; these are the steps that ended."] if run.interrupted else []
    lines += [
        f"The load generator fell behind at {step.percent:g}%: its slowest 1% of requests left "
        f"{time_text(step.lateness_p99)} or more late. The latencies include that delay, "
        "so the endpoint may be faster than it looks."
        for step in run.steps
        if step.fell_behind
    ]
    totals = [step.kinds[ALL] for step in run.steps]
    if cached := sum(each.cached for each in totals):
        lines.append(f"{cached} of {sum(each.requests for each in totals)} replies came from a cache.")
    if any(each.requests < _ENOUGH_FOR_P99 for each in totals):
        lines.append(f"Where a row has under {_ENOUGH_FOR_P99} requests, p99 is just the slowest of them.")
    return lines


def verdict_line(verdict: Verdict) -> str:
    outcome = f"{'Met' if verdict.met else 'MISSED'}: {verdict.objective}"
    if not verdict.held_rate:
        return f"{outcome} (not shown, since the load generator could not hold the rate)"
    if verdict.worst is None:
        return f"{outcome} (nothing could be measured)"
    worst = f"{verdict.worst:.3g}%" if verdict.measure == "errors" else time_text(verdict.worst)
    return f"{outcome} (at worst {worst}, at {verdict.at_percent:g}% load)"
