"""How long the adaptive policy keeps an idle entry, by the number of times it has been reused.

- An entry reused three times or more gets the full lease. A new entry gets that divided by the `advantage`,
  and those between get something between. An advantage of 1 is LRU; a large one is close to LFU.
- Space is well shared when an evicted new entry is as likely to be missed as an evicted reused one. An
  eviction is regretted when its key returns soon, and the advantage moves towards the side with more regret.
"""

import math
from array import array

from warmgate.cache.policies.protocol import MAX_FREQUENCY

FULL_LEASE = 128.0
MAX_ADVANTAGE = 64.0
_FIRST_ADVANTAGE = 8.0
_HANDICAPS = (1.0, 0.5, 0.25)  # The power of the advantage that divides the lease after 0, 1 and 2 reuses.
_LEARNING_RATE = 0.1
_EVIDENCE_KEPT = 0.5


class Leases:
    __slots__ = ("advantage", "by_reuses", "evictions", "regrets")

    def __init__(self) -> None:
        self.by_reuses = array("f", [FULL_LEASE]) * (MAX_FREQUENCY + 1)
        # Both are indexed by whether the victim had been reused.
        self.evictions = [0.0, 0.0]
        self.regrets = [0.0, 0.0]
        self._set_advantage(_FIRST_ADVANTAGE)

    def adapt(self) -> None:
        """Take one step on the evidence so far, then let that evidence fade."""
        if any(self.regrets):
            imbalance = self._excess_regret(reused=True) / self._excess_regret(reused=False)
            self._set_advantage(self.advantage * math.pow(imbalance, _LEARNING_RATE))
        self.evictions = [count * _EVIDENCE_KEPT for count in self.evictions]
        self.regrets = [count * _EVIDENCE_KEPT for count in self.regrets]

    def _excess_regret(self, *, reused: bool) -> float:
        """One side's regrets over its fair share. Adding one to each keeps thin evidence near 1."""
        fair_share = sum(self.regrets) * self.evictions[reused] / sum(self.evictions)
        return (self.regrets[reused] + 1) / (fair_share + 1)

    def _set_advantage(self, advantage: float) -> None:
        self.advantage = min(max(advantage, 1.0), MAX_ADVANTAGE)
        for reuses, handicap in enumerate(_HANDICAPS):
            self.by_reuses[reuses] = FULL_LEASE / self.advantage**handicap
