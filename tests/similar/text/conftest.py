import pytest

from warmgate.similar.text.rules import Rules


@pytest.fixture(scope="session")
def rules():
    return Rules([], "semantic")


@pytest.fixture(scope="session")
def tier_of(rules):
    """The strictest tier that serves a pair, if the embedder finds it as close as `cosine`."""

    def tier_of(stored, asked, cosine=1.0):
        one, other = rules.read(stored), rules.read(asked)
        if one is None or other is None:
            return None
        if rules.same(one, other):
            return "normalized"
        if rules.typo_score(one, other) is not None:
            return "fuzzy"
        return None if rules.objection(one, other, cosine) else "semantic"

    return tier_of
