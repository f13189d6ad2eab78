"""Real providers' replies, read by the official SDKs through the gateway in the other two APIs.

In its own API, each arrives byte for byte: see tests/gateway/test_recordings.py.
"""

import json

import pytest

from tests.crossing.scripts import model
from tests.translation.reply_readers import FAILURES, gist, readable, running_sdks
from tests.translation.reply_recordings import DROPPED, assert_same, recordings
from tests.translation.reply_support import parsed


@pytest.fixture
def settings(settings, upstream):
    settings["upstreams"]["perplexity"] = {"url": upstream.url, "provider": "perplexity", "api_key": "key"}
    settings["models"]["perplexity"] = model("perplexity")
    return settings


@pytest.fixture(scope="module")
def direct():
    with running_sdks() as readers:
        yield readers


def test_streams_mean_the_same_and_only_faithful_ones_are_cached(gateway, upstream, sdks, direct, subtests):
    def check(name, body, _, api, caller):
        gateway.admin("purge")
        before, asked = upstream.calls, "perplexity" if name.startswith("perplexity") else api
        original = gist(api, direct.stream(api, readable(name, body)))
        for _ in range(2):
            assert_same(gist(caller, sdks.stream(caller, body, asked)), original)
        is_kept = not (name in DROPPED or "truncated" in name or "refusal-HAND" in name)
        assert upstream.calls - before == (1 if is_kept else 2)

    assert recordings(subtests, check, lambda name, _: "-stream" in name and "miderr" not in name) > 25


def test_plain_replies_mean_the_same_and_can_be_streamed_from_the_cache(gateway, sdks, direct, subtests):
    def check(name, body, _, api, caller):
        gateway.admin("purge")
        original = gist(api, direct.body(api, body))
        assert_same(gist(caller, sdks.body(caller, body, model=api)), original)
        assert_same(gist(caller, sdks.stream(caller, b"unused", api)), original)

    assert recordings(subtests, check, lambda name, _: "-plain" in name) > 10


def test_errors_keep_their_words(gateway, sdks, subtests):
    def check(name, body, status, api, caller):
        gateway.admin("purge")
        report = json.loads(body)
        with pytest.raises(FAILURES) as raised:
            sdks.body(caller, body, status, api)
        error = raised.value.body.get("error", raised.value.body)
        assert (report.get("detail") or report["error"]["message"]) in error["message"]
        assert raised.value.status_code == (503 if status == 529 else status)

    assert recordings(subtests, check, lambda _, status: status != 200) > 7


def test_errors_in_streams_are_raised_and_not_cached(upstream, sdks, subtests):
    def check(name, body, _, api, caller):
        before = upstream.calls
        with pytest.raises(FAILURES) as raised:
            sdks.stream(caller, body, api)
        assert next(each["error"]["message"] for each in parsed(body) if each.get("error")) in str(
            raised.value
        )
        assert upstream.calls == before + 1

    assert recordings(subtests, check, lambda name, _: "miderr" in name) > 3
