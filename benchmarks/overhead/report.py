"""Results as Markdown."""

from collections.abc import Callable, Iterable, Sequence
from statistics import median

from .results import Results, Sample
from .targets import MEGABYTE, verdicts

Cell = Callable[[list[Sample]], str]

_SAMPLES_FOR_P99 = 100


def render(results: Results) -> str:
    sections = [
        f"# Gateway overhead\n\n{results.machine}.\n{results.method}\n"
        f"Other programs took {results.interference:.0%} of the two cores meanwhile.",
        *_case_sections(results),
        _section("Start and idle memory", "Memory is the RSS of all its processes.", _footprints(results)),
        _section(
            "Warmgate's targets",
            "Ratios are of CPU per request, within a round if of one case.",
            _targets(results),
        ),
        _problems(results),
    ]
    return "\n\n".join(filter(None, sections))


def _case_sections(results: Results) -> list[str]:
    if not results.samples:
        return []
    return [
        _section(
            "CPU per request, µs",
            "User and system time of all its processes. Those without a cache forward in every case.",
            _by_case(results, _cpu),
        ),
        _section(
            "Requests per second",
            "In brackets, how busy its core was. Well under 100%, wrk or the upstream set the pace.",
            _by_case(results, _rate),
        ),
        _section(
            "Added latency, p50 / p99, µs",
            "On one connection, less that of calling the upstream directly. Streams have one event here.\n"
            f"A star marks rounds of under {_SAMPLES_FOR_P99} requests, whose p99 is simply the slowest.",
            _by_case(results, _added_latency),
        ),
    ]


def _cpu(rounds: list[Sample]) -> str:
    microseconds = median(sample.throughput.cpu_us for sample in rounds)
    return f"{microseconds:,.{1 if microseconds < 100 else 0}f}"


def _rate(rounds: list[Sample]) -> str:
    per_second = median(sample.throughput.per_second for sample in rounds)
    return f"{per_second:,.0f} ({median(sample.throughput.busy_share for sample in rounds):.0%})"


def _added_latency(rounds: list[Sample]) -> str:
    p50 = median(sample.latency.p50_us - sample.direct_latency.p50_us for sample in rounds)
    p99 = median(sample.latency.p99_us - sample.direct_latency.p99_us for sample in rounds)
    enough = median(sample.latency.samples for sample in rounds) >= _SAMPLES_FOR_P99
    return f"{p50:,.0f} / {p99:,.0f}{'' if enough else '*'}"


def _by_case(results: Results, cell: Cell) -> str:
    def entry(case: str, contender: str) -> str:
        if contender in results.failures.get(case, {}):
            return "failed"
        rounds = results.rounds(case, contender)
        return cell(rounds) if rounds else "-"

    rows = ([name, *(entry(case, name) for case in results.samples)] for name in results.footprints)
    return _table(["", *results.samples], rows)


def _footprints(results: Results) -> str:
    rows = (
        [name, each.version, f"{median(each.start_seconds):.2f}", f"{each.idle_bytes / MEGABYTE:.0f}"]
        for name, each in results.footprints.items()
    )
    return _table(["", "version", "ready in, s", "idle, MB"], rows)


def _targets(results: Results) -> str:
    rows = ([each.subject, each.target, each.measured, each.outcome] for each in verdicts(results))
    return _table(["", "target", "measured", "outcome"], rows)


def _problems(results: Results) -> str:
    lines = [f"- {name} is missing: {reason}" for name, reason in results.missing.items()]
    for case, failures in results.failures.items():
        lines += [f"- {name} failed {case}: {reason}" for name, reason in failures.items()]
    return "## Problems\n\n" + "\n".join(lines) if lines else ""


def _section(title: str, note: str, table: str) -> str:
    return f"## {title}\n\n{note}\n\n{table}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])] for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)
