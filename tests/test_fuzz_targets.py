"""Each fuzz target holds on its seeds, and on a few of its own mutations of them."""

import random
from importlib import import_module

import pytest

from fuzz.targets import NAMES


@pytest.mark.parametrize("name", NAMES)
def test_a_target_holds_on_its_seeds(name):
    target, rng = import_module(f"fuzz.targets.{name}"), random.Random(1)
    seeds = list(target.seeds())
    assert seeds
    for seed in seeds:
        target.check(seed)
    if hasattr(target, "mutate"):
        for seed in rng.choices(seeds, k=100):
            target.check(target.mutate(seed, rng))
