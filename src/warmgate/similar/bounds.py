"""Exact one-sided bounds on a share, from a count of independent trials."""

from math import exp, lgamma, log, log1p

CONFIDENCE = 0.95


def upper_bound(wrong: int, trials: int, confidence: float = CONFIDENCE) -> float:
    """The Clopper-Pearson bound: the highest true share that the count does not rule out."""
    if not 0 <= wrong <= trials:
        raise ValueError(f"{wrong} of {trials} is not a count of trials")
    if not 0.5 <= confidence < 1:
        raise ValueError(f"a confidence of {confidence} is not from 0.5 to below 1")
    low, high = 0.0, 1.0
    for _ in range(32):
        middle = (low + high) / 2
        if rules_out(middle, wrong, trials, 1 - confidence):
            high = middle
        else:
            low = middle
    return high


def rules_out(share: float, wrong: int, trials: int, risk: float) -> bool:
    """Whether a true share this high would give so few wrong with a chance of at most `risk` (up to 0.5)."""
    if wrong >= share * trials:
        return False
    if share >= 1:
        return True
    right = trials - wrong
    ways = lgamma(trials + 1) - lgamma(wrong + 1) - lgamma(right + 1)
    chance = term = exp(ways + wrong * log(share) + right * log1p(-share))
    # Below the mean the terms only shrink, so the sum can end early.
    for count in range(wrong, 0, -1):
        if chance > risk or term <= chance * 1e-12:
            break
        term *= count * (1 - share) / ((trials - count + 1) * share)
        chance += term
    return chance <= risk
