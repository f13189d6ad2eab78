"""A run as one page, with no script and nothing loaded from outside."""

from collections.abc import Iterable, Sequence
from html import escape

from warmgate.cli.loading.figures import ALL, Percentiles
from warmgate.cli.loading.plots import Points, plot
from warmgate.cli.loading.results import COLUMNS, Run, caveats, error_lines, matrix, verdict_line

_STYLE = """
:root { color-scheme: light dark; --rule: #8884; --dim: #5b6470; --good: #16753b; --bad: #c22b21 }
.s0 { color: #1f6fd0 } .s1 { color: #b96a00 } .s2 { color: #b8309a } .s3 { color: #12877a }
@media (prefers-color-scheme: dark) {
  :root { --dim: #a3acb8; --good: #5fd38a; --bad: #ff8a80 }
  .s0 { color: #6cb0ff } .s1 { color: #f5b041 } .s2 { color: #f08ad8 } .s3 { color: #4fd1c0 }
}
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 2rem auto; padding: 0 1rem }
h1 { margin-bottom: 0 } h2 { font-size: 1.15rem; margin: 1.8rem 0 .4rem }
p, li { overflow-wrap: anywhere } .dim { color: var(--dim) }
.met { color: var(--good) } .missed { color: var(--bad); font-weight: 600 }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: 1.5rem }
figure { margin: 0 } figcaption span { margin-left: .9rem } figcaption span::before { content: "● " }
svg text { fill: var(--dim); font-size: 12px } .grid { stroke: var(--rule) }
polyline { fill: none; stroke: currentColor; stroke-width: 2; stroke-linejoin: round }
circle { fill: currentColor }
.wide { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .6rem; text-align: right; white-space: nowrap }
tr.total { border-top: 1px solid var(--rule); font-weight: 600 }
"""
_METHOD = (
    "Requests left at a fixed rate, whatever the replies did, and every time counts from when a request was "
    "due. Requests that timed out count at the timeout; other errors have no latency. ttft is the time to a "
    "stream's first token. Objectives are judged at each step up to 100%."
)
_RATE = "requests a second"


def html_report(run: Run) -> str:
    prompts = "every prompt unique" if run.unique_prompts else "prompts repeated"
    facts = (run.url, ", ".join(run.models), run.started, f"{run.seconds_per_step:g} s a step", prompts)
    verdicts = [
        f'<li class="{"met" if each.met else "missed"}">{escape(verdict_line(each))}</li>'
        for each in run.objectives
    ]
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Load test of {escape(run.url)}</title>
<style>{_STYLE}</style>
<h1>Load test</h1>
<p class="dim">{escape(" · ".join(facts))}</p>
{_section("Objectives", verdicts)}
{_section("Read with care", _items(caveats(run)))}
{_section("Errors", _items(error_lines(run)))}
<h2>Plots</h2>
<div class="plots">{"".join(_plots(run))}</div>
<h2>Figures</h2>
<div class="wide" tabindex="0">{_table(run)}</div>
<p class="dim">{escape(_METHOD)}</p>
</html>
"""


def _items(lines: Iterable[str]) -> list[str]:
    return [f"<li>{escape(line)}</li>" for line in lines]


def _section(title: str, items: Sequence[str]) -> str:
    return f"<h2>{title}</h2><ul>{''.join(items)}</ul>" if items else ""


def _table(run: Run) -> str:
    heads = "".join(f'<th scope="col">{head}</th>' for head in COLUMNS)
    rows = []
    for row in matrix(run):
        cells = "".join(f"<td>{escape(cell)}</td>" for cell in row)
        rows.append(f'<tr class="{"total" if row[0] else "part"}">{cells}</tr>')
    return f"<table><tr>{heads}</tr>{''.join(rows)}</table>"


def _plots(run: Run) -> list[str]:
    marks = {step.rate: f"{step.rate:g}" for step in run.steps}
    totals = [(step.rate, step.kinds[ALL]) for step in run.steps]
    kinds = dict.fromkeys(kind for step in run.steps for kind in step.kinds if kind != ALL)
    errors: dict[str, Points] = {
        kind: [
            (step.rate, 100 * each.errors / each.requests)
            for step in run.steps
            if (each := step.kinds.get(kind))
        ]
        for kind in kinds
    }
    rates: dict[str, Points] = {
        "answered well": [(step.rate, step.answered_rate) for step in run.steps],
        "offered": [(step.rate, step.rate) for step in run.steps],
    }
    timeline = [
        (number + (at + 0.5) / len(step.timeline), times)
        for number, step in enumerate(run.steps)
        for at, times in enumerate(step.timeline)
    ]
    starts: dict[float, str] = {number: f"{step.percent:g}%" for number, step in enumerate(run.steps)}
    return [
        plot("Latency", _ranks([(x, each.latency) for x, each in totals]), _RATE, marks, _time),
        plot(
            "Time to first token", _ranks([(x, each.first_token) for x, each in totals]), _RATE, marks, _time
        ),
        plot("Throughput", rates, _RATE, marks, lambda rate: f"{round(rate, 2):g}/s"),
        plot("Errors", errors, _RATE, marks, lambda share: f"{share:.3g}%"),
        plot("Latency through the run", _ranks(timeline), "the start of each step", starts, _time),
    ]


def _ranks(points: Sequence[tuple[float, Percentiles | None]]) -> dict[str, Points]:
    return {
        rank: [(x, None if times is None else getattr(times, rank)) for x, times in points]
        for rank in ("p50", "p95", "p99")
    }


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"
