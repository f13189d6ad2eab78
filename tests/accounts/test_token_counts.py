import json

import pytest

from warmgate.core.records import Tokens
from warmgate.dialects.token_counts import reported_in_reply

USAGE = {"prompt_tokens": 5, "completion_tokens": 2}


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        (USAGE | {"prompt_cache_hit_tokens": 3}, Tokens(5, 3, 0, 2)),
        (USAGE | {"total_tokens": 20}, Tokens(5, 0, 0, 15)),  # reasoning that is only in the total
        (USAGE | {"prompt_tokens_details": None}, Tokens(5, 0, 0, 2)),
        (USAGE | {"prompt_tokens_details": {"cached_tokens": 9}}, Tokens(5, 0, 0, 2)),
        ({"total_tokens": 7}, Tokens(7)),
        ({"prompt_tokens": 5.0, "completion_tokens": "2"}, Tokens(5, 0, 0, 2)),
        ({"prompt_tokens": 9, "completion_tokens": -2}, Tokens()),
        ({"prompt_tokens": 10**30}, Tokens()),
        ("none", Tokens()),
    ],
)
def test_usage_is_read_as_providers_write_it(usage, tokens):
    assert reported_in_reply(json.dumps({"usage": usage}).encode()) == tokens


@pytest.mark.parametrize("decoy", [{"usage": {"prompt_tokens": 1}}, '"usage":{"prompt_tokens":1}}', "usage"])
def test_only_the_replys_own_usage_counts(decoy):
    assert reported_in_reply(json.dumps({"usage": USAGE, "content": decoy}).encode()) == Tokens(5, 0, 0, 2)
    assert reported_in_reply(json.dumps({"content": decoy}).encode()) == Tokens()
