from math import comb

import pytest

from warmgate.similar.bounds import upper_bound


@pytest.mark.parametrize(("wrong", "trials"), [(0, 1), (0, 300), (1, 10), (5, 100), (99, 100), (300, 900)])
@pytest.mark.parametrize("confidence", [0.95, 0.9999])
def test_the_bound_leaves_just_the_stated_risk(wrong, trials, confidence):
    share = upper_bound(wrong, trials, confidence)
    risk = sum(comb(trials, k) * share**k * (1 - share) ** (trials - k) for k in range(wrong + 1))
    assert risk == pytest.approx(1 - confidence, rel=1e-3)


def test_no_trials_or_no_right_ones_rule_out_nothing():
    assert upper_bound(0, 0) == upper_bound(7, 7) == 1


def test_a_large_count_is_near_the_normal_bound():
    assert upper_bound(500_000, 1_000_000) == pytest.approx(0.5 + 1.645 * 0.0005, abs=2e-6)


def test_impossible_arguments_are_refused():
    with pytest.raises(ValueError, match="3 of 2"):
        upper_bound(3, 2)
    with pytest.raises(ValueError, match="confidence of 95"):
        upper_bound(1, 2, 95)
