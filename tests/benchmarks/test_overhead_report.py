"""The overhead benchmark's arithmetic and verdicts."""

from benchmarks.overhead.report import render
from benchmarks.overhead.results import Footprint, Latency, Results, Sample, Throughput
from benchmarks.overhead.targets import verdicts


def hit_results(**cpu_us_by_round: list[int]) -> Results:
    results, latency = Results("a machine", "a method"), Latency(50, 90, 1000)
    for name, rounds in cpu_us_by_round.items():
        samples = [Sample(Throughput(1000, 1, each / 1000), latency, latency) for each in rounds]
        results.samples.setdefault("hit-1k", {})[name] = samples
        results.footprints[name] = Footprint("1.0", [0.2], 40_000_000)
    return results


def hit_verdict(results):
    return next(each for each in verdicts(results) if each.subject == "hit-1k")


def test_ratios_are_taken_within_rounds() -> None:
    # The ratio of the two medians would be 1.0, and would meet the target.
    verdict = hit_verdict(hit_results(warmgate=[15, 20, 45], nginx=[10, 20, 30]))
    assert (verdict.measured, verdict.met) == ("1.50 x (rounds: 1.00 to 1.50)", False)


def test_a_missing_peer_meets_no_target() -> None:
    assert hit_verdict(hit_results(warmgate=[1])).met is None


def test_a_failed_run_leaves_a_reason_and_no_figure() -> None:
    results = hit_results(warmgate=[12], nginx=[20])
    results.fail("hit-1k", "warmgate", "3 socket errors")
    text = render(results)
    assert verdicts(results)[0].met is None
    assert "warmgate failed hit-1k: 3 socket errors" in text
    assert "12.0" not in text
    assert "20.0" in text


def test_percentiles_are_by_nearest_rank() -> None:
    latency = Latency.of([n / 1e6 for n in range(200, 0, -1)])
    assert (round(latency.p50_us), round(latency.p99_us)) == (100, 198)
