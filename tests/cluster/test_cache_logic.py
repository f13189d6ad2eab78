import random

import pytest

pytest.importorskip("hiredis")

from warmgate.cache.shared import rules as rules_module
from warmgate.cache.shared.rules import PurgeRules
from warmgate.core.labels import Label, Selector
from warmgate.stores.valkey.answer_format import (
    Details,
    Stamp,
    UnreadableError,
    details_in,
    pack_value,
    unpack_value,
)

KEYS = [bytes([n]) for n in range(6)]
LABELS = [Label(tenant, model, chain) for tenant in "ab" for model in "mn" for chain in (b"x", b"xy", b"z")]


def any_selector(chance):
    if chance.random() < 0.4:
        return Selector(key=chance.choice(KEYS))
    return Selector(chance.choice([None, "a", "b"]), chance.choice("mn"), chance.choice([b"", b"x", b"z"]))


@pytest.mark.parametrize("most", [3, 1000])
@pytest.mark.parametrize("seed", range(5))
def test_rules_never_allow_a_purged_entry_and_are_exact_until_they_forget(monkeypatch, seed, most):
    monkeypatch.setattr(rules_module, "MAX_BROAD_RULES", most)
    monkeypatch.setattr(rules_module, "MAX_KEY_RULES", most)
    chance, rules, history = random.Random(seed), PurgeRules(lambda: False), []
    rules.start_over(Stamp(b"now", 0))
    for position in range(1, 60):
        history.append(any_selector(chance))
        rules.add(history[-1:], position)
        for _ in range(30):
            key, label, since = chance.choice(KEYS), chance.choice(LABELS), chance.randint(0, position)
            is_purged = any(each.matches(key, label) for each in history[since:])
            is_allowed = rules.allow(key, label, Stamp(b"now", since))
            assert not (is_purged and is_allowed)
            assert is_purged or is_allowed or position - since > most
            assert not rules.allow(key, label, Stamp(b"before", since))


def test_a_purge_that_is_not_in_the_journal_yet_covers_any_stamp():
    outbox = ["purge"]
    rules, stamp = PurgeRules(lambda: bool(outbox)), Stamp(b"", 9)
    rules.expect([Selector("a")])
    assert [rules.allow(b"k", Label(tenant), stamp) for tenant in "ab"] == [False, True]
    outbox.clear()
    assert rules.allow(b"k", Label("a"), stamp)


def test_no_change_to_a_value_goes_unnoticed():
    details = Details(Stamp(b"epoch", 7), Label("团队", "m", b"\xff" * 8), 1.5, 2.0, 6)
    value = pack_value(b"key", 1_800_000_000_000_000, details, b"answer")
    assert unpack_value(b"key", value) == (details, b"answer")
    assert details_in(value[:-6]) == details
    for at in range(len(value)):
        flips = [value[:at] + bytes([value[at] ^ 1 << bit]) + value[at + 1 :] for bit in range(8)]
        for spoiled in [value[:at], *flips]:
            with pytest.raises(UnreadableError):
                unpack_value(b"key", spoiled)
