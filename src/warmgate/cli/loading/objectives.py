"""Stated service levels, and whether a run met them."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import Struct

from warmgate.cli.loading.figures import ALL, Figures, StepResult
from warmgate.core.errors import SetupError
from warmgate.core.units import parse_duration

_FORM = re.compile(
    r"(?:(?P<kind>text|stream|json)[.:])?"
    r"(?:(?P<ttft>ttft[-_.]?)?(?P<rank>p50|p95|p99)(?P<sign><=?)(?P<time>[\d.]+(?:ms|s|m|min))"
    r"|errors(?P<error_sign><=?)(?P<share>\d+(?:\.\d+)?%|0))",
    re.ASCII,
)
# Otherwise an endpoint that refuses most requests could pass on the speed of the rest.
_IMPLIED = "errors<1%"


class Objective(NamedTuple):
    text: str
    kind: str
    measure: str  # errors, latency or first_token
    rank: str
    limit: float
    allows_equal: bool

    def value_in(self, figures: Figures) -> float | None:
        if self.measure == "errors":
            return 100 * figures.errors / figures.requests
        times = getattr(figures, self.measure)
        return None if times is None else float(getattr(times, self.rank))

    def allows(self, value: float) -> bool:
        return value < self.limit or (self.allows_equal and value == self.limit)


class Verdict(Struct, frozen=True):
    """`worst` is in seconds, or in percent for errors. It is None if nothing could be measured."""

    objective: str
    measure: str
    met: bool
    worst: float | None
    at_percent: float | None
    held_rate: bool


def parse_objectives(given: Sequence[str], kinds: Collection[str], timeout: float) -> list[Objective]:
    objectives = [_parse(text) for each in given for text in each.split(",")]
    for each in objectives:
        if each.kind != ALL and each.kind not in kinds:
            raise SetupError(f"--objective {each.text}: this run sends no `{each.kind}` request.")
        if each.measure != "errors" and each.limit >= timeout:
            raise SetupError(f"--objective {each.text}: --timeout must be longer than that.")
    if objectives and not any(each.measure == "errors" and each.kind == ALL for each in objectives):
        objectives.append(_parse(_IMPLIED))
    return objectives


def _parse(written: str) -> Objective:
    text = "".join(written.lower().split())
    problem = f"--objective {written[:60]!r} is not like p95<800ms, ttft_p99<1s, json.p50<2s or errors<0.5%."
    if (match := _FORM.fullmatch(text)) is None:
        raise SetupError(problem)
    kind = match["kind"] or ALL
    if match["share"]:
        limit = float(match["share"].rstrip("%"))
        return Objective(text, kind, "errors", "", limit, match["error_sign"] == "<=" or limit == 0)
    try:
        limit = parse_duration(match["time"])
    except ValueError:
        raise SetupError(problem) from None
    measure = "first_token" if match["ttft"] else "latency"
    return Objective(text, kind, measure, match["rank"], limit, match["sign"] == "<=")


def judge(objective: Objective, steps: Sequence[StepResult]) -> Verdict:
    """It must hold at every step up to the given rate. Those above it only show the headroom."""
    values = [
        (value, step.percent)
        for step in steps
        if step.percent <= 100 and objective.kind in step.kinds
        if (value := objective.value_in(step.kinds[objective.kind])) is not None
    ]
    worst, at_percent = max(values) if values else (None, None)
    # A load that was never offered proves nothing.
    held_rate = all(step.held_rate for step in steps if step.percent <= 100)
    is_met = held_rate and worst is not None and objective.allows(worst)
    return Verdict(objective.text, objective.measure, is_met, worst, at_percent, held_rate)
