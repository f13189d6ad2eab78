"""Real providers' replies, read by the official SDKs before and after translation."""

import json
import random

import pytest

from tests.support.needs import data_folder
from tests.translation.reply_readers import FAILURES, gist, readable
from tests.translation.reply_support import APIS, parsed, split, streamed, terms, whole_events
from warmgate.dialects.dialect import Verdict
from warmgate.dialects.translation.replies import translate_error, translate_reply
from warmgate.dialects.translation.replies.apis import APIS as SPOKEN

DROPPED = {
    "anthropic-messages-stream-cite-server": ("server_tool_use", "web_search_tool_result"),
    "openai-responses-stream-enc-reason": ("code_interpreter_call",),
    "openai-chat-stream-n": ("choices",),
}


def recordings(subtests, check, is_wanted):
    """Runs `check` on each wanted recording, toward each of the other APIs."""
    count = 0
    for file in sorted(data_folder("recordings").glob("*.json")):
        recording, api = json.loads(file.read_text()), file.stem.split("-")[1]
        if api in APIS and is_wanted(file.stem, recording["status"]):
            count += 1
            for caller in (each for each in APIS if each != api):
                with subtests.test(f"{file.stem} to {caller}"):
                    check(file.stem, recording["body"].encode(), recording["status"], api, caller)
    return count


def assert_same(ours, theirs):
    for position, (call_id, name, arguments) in enumerate(ours.calls):
        their_id, their_name, their_arguments = theirs.calls[position]
        assert call_id
        assert (call_id, name) == (their_id or call_id, their_name)
        # Anthropic's SDK makes what it can of arguments that were cut short.
        assert arguments == their_arguments or theirs.stop == "length"
    assert len(ours.calls) == len(theirs.calls)
    assert (ours.text, ours.reasoning) == (theirs.text, theirs.reasoning)
    assert (ours.stop, ours.usage) == (theirs.stop, theirs.usage)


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
