import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[3] / "docs" / "similar-rules.md").read_text("utf-8")
TIERS = ["normalized", "fuzzy", "semantic"]


@pytest.mark.parametrize("tier", TIERS)
def test_the_pairs_in_the_manual_are_served_as_it_says(tier_of, tier):
    section = PAGE.partition(f"## `{tier}`")[2].partition("\n## ")[0]
    examples = re.findall(r"`([^`]+)` ([=≠]) `([^`]+)`", section)
    assert examples
    for stored, sign, asked in examples:
        assert tier_of(stored, asked) == (tier if sign == "=" else None), stored
