import pytest

from benchmarks.similar.governor import Judge, Traffic, falling, flat, look_alikes_on_top, simulate
from warmgate.similar.governor import WINDOW, Audit, Estimate, Governor, is_evidence

RIGHT, WRONG = Audit(1.0, False), Audit(1.0, True)
NOISY = Judge(misses=0.2, false_alarms=0.002)


def feed(governor, audits, limit=0.01):
    thresholds = []
    for audit in audits:
        governor.record(audit)
        thresholds.append(governor.threshold(0.8, limit))
    return thresholds


def runs(traffic, judge=NOISY, matches=30_000):
    return [simulate(traffic, judge, 0.03, matches, seed) for seed in range(10)]


def test_nothing_is_served_before_it_is_proved():
    assert Governor().threshold(0.8, 0.01) is None
    assert feed(Governor(), [RIGHT] * 1300) == [None] * 1299 + [0.8]


def test_the_estimate_counts_from_the_floor_and_allows_for_misses():
    governor = Governor([Audit(0.85, True)] * 9 + [Audit(0.9, False)] * 99 + [WRONG])
    assert governor.estimate(0.9, 1) == Estimate(100, 1, 0.01, pytest.approx(0.04656, abs=1e-5))
    assert governor.estimate(0.9, 0.5).bound == pytest.approx(0.09312, abs=1e-4)
    assert Governor().estimate(0.9) == Estimate(0, 0, None, 1)


def test_old_audits_leave_the_window_and_a_stopped_tier_recovers():
    governor = Governor([WRONG] * 2 * WINDOW)
    assert governor.threshold(0.8, 0.01) is None
    assert feed(governor, [RIGHT] * WINDOW)[-1] == 0.8
    assert governor.window == (RIGHT,) * WINDOW


def test_a_restart_or_a_new_limit_reads_the_window_again():
    governor = Governor()
    threshold = feed(governor, [Audit(0.86, True), Audit(0.95, False)] * 2000)[-1]
    assert threshold == pytest.approx(0.8625)
    assert Governor(governor.window).threshold(0.8, 0.01) == threshold
    assert governor.threshold(0.9, 0.01) == 0.9
    assert governor.threshold(0.8, 0.001) is None
    assert governor.threshold(0.8, 0) is None


def test_a_tier_without_grades_is_on_or_off():
    assert Governor([RIGHT] * 2000).threshold(1.0, 0.01) == 1.0
    assert Governor(([RIGHT] * 49 + [WRONG]) * 40).threshold(1.0, 0.01) is None


def test_a_run_of_wrong_hits_voids_a_long_clean_record_even_after_a_restart():
    governor = Governor([RIGHT] * WINDOW)
    assert feed(governor, [RIGHT] + [WRONG] * 7) == [0.8] * 7 + [None]
    assert Governor(governor.window).threshold(0.8, 0.01) is None
    again = feed(governor, [RIGHT] * 2 * WINDOW)
    assert 1290 < again.index(0.8) < 1400
    assert None not in again[1400:]


def test_held_back_matches_are_all_evidence_only_while_nothing_is_served():
    assert is_evidence(True, 0.9, 0.02)
    assert is_evidence(False, 0.01, 0.02)
    assert not is_evidence(False, 0.9, 0.02)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [((80, 0.01, 0.8), "lowest score"), ((0.8, 2, 0.8), "wrong hits of 2"), ((0.8, 0.01, 0), "catches")],
)
def test_impossible_settings_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Governor().threshold(*arguments)


def test_a_score_must_be_a_number():
    with pytest.raises(ValueError, match="nan"):
        Audit(float("nan"), False)


@pytest.mark.parametrize(("curve", "least_served"), [(flat(0.1), 0.9), (falling, 0.5)])
def test_it_serves_what_is_safe_within_the_limit_and_holds_still(curve, least_served):
    for run in runs(Traffic("", curve)):
        assert run.served > least_served * run.matches
        assert run.served_over_limit == 0
        assert run.tightenings <= 1


@pytest.mark.parametrize("curve", [flat(1.1), look_alikes_on_top])
def test_it_never_serves_traffic_that_is_over_the_limit(curve):
    assert not any(run.served for run in runs(Traffic("", curve), Judge(0.2, 0), matches=12_000))


def test_false_alarms_over_the_limit_stop_even_clean_traffic():
    assert not any(run.served for run in runs(Traffic("", flat(0)), Judge(0, 0.04), matches=5000))


def test_drift_is_caught():
    assert all(0 < run.served_over_limit < 6000 for run in runs(Traffic("", flat(0.1), flat(10))))
