"""Real providers' replies, read by the official SDKs before and after reshaping."""

import json

import pytest

from tests.support.needs import data_folder
from tests.translation.reply_readers import gist, readable
from tests.translation.reply_support import APIS, parsed
from warmgate.dialects.reshaping import as_plain, as_stream
from warmgate.dialects.translation.replies.apis import APIS as SPOKEN

# A plain reply cannot hold a tool's input that is not JSON.
DECLINED = ("anthropic-messages-stream-truncated-tool-json",)
# What the stream helpers add, or keep from the way in which a reply arrived.
HELPERS_OWN = ("parsed", "parsed_arguments", "parsed_output", "index", "obfuscation")


def recordings(word):
    for file in sorted(data_folder("recordings").glob("*.json")):
        if word in file.stem and (api := file.stem.split("-")[1]) in APIS:
            yield file.stem, api, json.loads(file.read_text())["body"].encode()


def substance(value):
    """Everything that is not empty."""
    if isinstance(value, list):
        return [substance(each) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {name: substance(each) for name, each in value.items() if name not in HELPERS_OWN}
    return {name: each for name, each in kept.items() if each not in (None, "", [], {})}


def seen(api, reply):
    """All of a reply, but for Chat, whose helper loses what the first chunk did not have."""
    fields = substance(reply.to_dict(warnings=False))
    if api != "chat":
        return fields
    # The helper joins the `role` and the `format` of every chunk, as if they were text.
    for choice in fields["choices"]:
        del choice["message"]["role"]
        for detail in choice["message"].get("reasoning_details", ()):
            del detail["format"]
    choices = [(each["message"], each["finish_reason"], each.get("logprobs")) for each in fields["choices"]]
    return choices, fields["usage"], fields["id"], fields["model"], fields.get("citations")


def test_a_plain_reply_as_a_stream(sdks, subtests):
    found = list(recordings("-plain"))
    for name, api, body in found:
        with subtests.test(name):
            stream = as_stream(api, body, include_usage=True)
            assert seen(api, sdks.stream(api, stream)) == seen(api, sdks.body(api, body))
            assert substance(json.loads(as_plain(api, stream))) == without_delta(substance(json.loads(body)))
    assert len(found) > 10


def without_delta(reply):
    """Perplexity leaves an empty one in a plain reply."""
    for choice in reply.get("choices", ()):
        choice.pop("delta", None)
    return reply


def test_a_stream_as_a_plain_reply(sdks, subtests):
    found = [
        each for each in recordings("-stream") if not any(word in each[0] for word in ("miderr", *DECLINED))
    ]
    for name, api, stream in found:
        with subtests.test(name):
            body = as_plain(api, stream)
            again = as_stream(api, body, include_usage=True)
            view = gist if name == "mistral-chat-stream-reason" else seen
            for each in (stream, again):
                assert view(api, sdks.stream(api, readable(name, each))) == view(api, sdks.body(api, body))
            assert json.loads(as_plain(api, again)) == json.loads(body)
            assert SPOKEN[api].dialect.judge(body).tokens > 0
    assert len(found) > 25


@pytest.mark.parametrize("word", ["miderr", "-40", "-429", "-529", *DECLINED])
def test_what_did_not_end_well_is_declined(word):
    found = list(recordings(word))
    assert found
    assert not any(as_plain(api, body) or as_stream(api, body, True) for _, api, body in found)


def test_a_usage_chunk_is_the_last_and_comes_only_when_asked_for():
    found = [body for _, api, body in recordings("-chat-plain")]
    assert found
    for body in found:
        *chunks, last = parsed(as_stream("chat", body, include_usage=True))
        assert (last["choices"], last["usage"]) == ([], json.loads(body)["usage"])
        assert all(each["choices"] and each["usage"] is None for each in chunks)
        chunks = parsed(as_stream("chat", body, include_usage=False))
        assert all(each["choices"] and "usage" not in each for each in chunks)
