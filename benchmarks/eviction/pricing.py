"""The size and the cost of each key.

`unit`: every entry has size 1 and cost 1, so the share of cost saved is the hit rate.
`tokens`: each key is one request drawn at random from the Azure traces, whatever its popularity. Its size
is 400 bytes of envelope plus 4 for each reply token. Its cost is its prompt tokens plus its reply tokens.
`bytes`: the same sizes, with cost equal to size, so that no entry is worth more per byte than another.
"""

from dataclasses import dataclass
from random import Random

from benchmarks.eviction.traces import azure_token_counts

PRICINGS = ("unit", "tokens", "bytes")
ENVELOPE_BYTES = 400
BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class Catalogue:
    fingerprints: list[int]
    sizes: list[int]
    costs: list[float]

    def bytes_for(self, entries: int) -> int:
        """Room for that many entries of the mean size."""
        return entries * sum(self.sizes) // len(self.sizes)


def price(distinct: int, pricing: str) -> Catalogue:
    random = Random(0)
    fingerprints = [random.getrandbits(64) for _ in range(distinct)]
    if pricing == "unit":
        return Catalogue(fingerprints, [1] * distinct, [1.0] * distinct)
    requests = random.choices(azure_token_counts(), k=distinct)
    sizes = [ENVELOPE_BYTES + BYTES_PER_TOKEN * reply for _, reply in requests]
    costs = sizes if pricing == "bytes" else [prompt + reply for prompt, reply in requests]
    return Catalogue(fingerprints, sizes, [float(cost) for cost in costs])
