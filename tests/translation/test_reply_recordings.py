"""Real providers' replies, read by the official SDKs before and after translation."""

import json
import random

import pytest

from tests.translation.reply_readers import FAILURES, gist, readable
from tests.translation.reply_recordings import DROPPED, assert_same, recordings
from tests.translation.reply_support import parsed, split, streamed, terms, whole_events
from warmgate.dialects.dialect import Verdict
from warmgate.dialects.translation.replies import translate_error, translate_reply
from warmgate.dialects.translation.replies.apis import APIS as SPOKEN


def test_streams_mean_the_same_in_every_api(sdks, subtests):
    originals = {}

    def check(name, body, _, api, caller):
        sent, translator = streamed(whole_events(body), api, caller)
        if name not in originals:
            originals[name] = gist(api, sdks.stream(api, readable(name, body)))
        assert_same(gist(caller, sdks.stream(caller, sent)), originals[name])
        assert streamed(split(body, random.Random(name), 200), api, caller)[0] == sent
        assert translator.dropped == DROPPED.get(name, ())
        assert translator.is_faithful == (name not in DROPPED and "truncated" not in name)
        tracker = SPOKEN[caller].dialect.tracker()
        tracker.read(sent)
        assert tracker.verdict(True, False) is (Verdict.UNSURE if "refusal-HAND" in name else Verdict.GOOD)

    assert recordings(subtests, check, lambda name, _: "-stream" in name and "miderr" not in name) > 25


def test_plain_replies_mean_the_same_in_every_api(sdks, subtests):
    def check(name, body, _, api, caller):
        translated = translate_reply(body, terms(api, caller))
        reply = sdks.body(caller, translated.body)
        type(reply).model_validate_json(translated.body)
        assert_same(gist(caller, reply), gist(api, sdks.body(api, body)))
        assert translated.is_faithful
        assert SPOKEN[caller].dialect.judge(translated.body).verdict is Verdict.GOOD

    assert recordings(subtests, check, lambda name, _: "-plain" in name) > 10


def test_errors_keep_their_words(sdks, subtests):
    def check(name, body, status, api, caller):
        report = json.loads(body)
        new_status, new_body = translate_error(status, body, terms(api, caller))
        with pytest.raises(FAILURES) as raised:
            sdks.body(caller, new_body, new_status)
        error = raised.value.body.get("error", raised.value.body)
        assert (report.get("detail") or report["error"]["message"]) in error["message"]
        assert raised.value.status_code == (503 if status == 529 else status)

    assert recordings(subtests, check, lambda _, status: status != 200) > 7


def test_errors_in_streams_are_raised_by_the_sdks(sdks, subtests):
    def check(name, body, _, api, caller):
        message = next(each["error"]["message"] for each in parsed(body) if each.get("error"))
        sent, translator = streamed(whole_events(body), api, caller)
        with pytest.raises(FAILURES) as raised:
            sdks.stream(caller, sent)
        assert message in str(raised.value)
        assert not translator.is_faithful
        assert translator.output is None

    assert recordings(subtests, check, lambda name, _: "miderr" in name) > 3


def test_perplexitys_sources_keep_their_order(subtests):
    def check(name, body, _, api, caller):
        sent, _ = streamed([body], api, caller)
        found = [each.get("annotation") or each.get("delta") for each in parsed(sent)]
        cited = [each.get("citation", each) for each in found if isinstance(each, dict)]
        sources = [(each["url"], each["title"]) for each in parsed(body)[-1]["search_results"]]
        assert [(each["url"], each["title"]) for each in cited if "url" in each] == sources

    assert recordings(subtests, check, lambda name, _: name == "perplexity-chat-stream") == 1
