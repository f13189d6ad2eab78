"""Requests that real clients sent to real providers."""

import json

from tests.support.needs import data_folder
from tests.translation.reply_support import APIS
from tests.translation.request_rules import assert_acceptable
from tests.translation.request_support import envelope, gist, refusal, sent, translate
from warmgate.dialects.profiles import PRESETS
from warmgate.dialects.providers import PROVIDERS
from warmgate.dialects.translation.requests import estimate_tokens, read_request

LISTED = {
    "deepseek-chat-plain-reason-replay": ("reasoning_effort",),  # DeepSeek itself takes `medium` as `high`
    "openai-responses-stream-toolresult": (
        "input.tool_search_call",
        "tools.defer_loading",
        "tools.tool_search",
    ),
}
REFUSED = {
    "anthropic-messages-plain-replay-toolresult": "tools.web_search",
    "anthropic-messages-stream-cite-server": "tools.web_search",
    "openai-chat-400": "web_search_options",
    "openai-chat-stream-n": "n",
    "openai-responses-stream-enc-reason": "tools.code_interpreter",
}


def recordings():
    for file in sorted(data_folder("recordings").glob("*.json")):
        api = file.stem.split("-")[1].replace("count_tokens", "messages")
        if api in APIS:
            yield file.stem, api, json.loads(file.read_text())


def test_each_request_says_the_same_in_the_other_apis(subtests):
    directions = set()
    for name, caller, recording in recordings():
        request = recording["request"]
        for upstream in (each for each in APIS if each != caller):
            with subtests.test(f"{name} to {upstream}"):
                lacking = (REFUSED[name],) if name in REFUSED else ()
                if lacking:
                    assert f"`{REFUSED[name]}`" in refusal(caller, request, upstream).message
                body = sent(caller, request, upstream, drop_fields=lacking)
                assert_acceptable(upstream, body)
                body["tools"] = [each for each in body.get("tools", ()) if each.get("name") != "final_answer"]
                words, tools = gist(upstream, body)
                if words[0] == ("user", "Continue."):  # the user must begin, and in one recording did not
                    del words[0]
                assert (words, tools) == gist(caller, request)
                assert body.get("stream", False) == bool(request.get("stream"))
                directions.add((caller, upstream))
    assert len(directions) == 6


def test_a_preset_lets_through_all_that_its_provider_accepted(subtests):
    providers = set()
    for name, api, recording in recordings():
        provider, request = name.partition("-")[0], recording["request"]
        if recording["status"] == 200 and name not in REFUSED and "HANDWRITTEN" not in name:
            with subtests.test(name):
                model = f"{provider}/{request['model'].rpartition('/')[2]}"
                assert api in PROVIDERS[provider].apis
                dropped = translate(api, request, api, model)[1]
                assert dropped == LISTED.get(name, ())
                providers.add(provider)
    assert providers <= PRESETS.keys()
    assert len(providers) == 10


def test_estimates_are_near_the_providers_counts():
    ratios = []
    for name, api, recording in recordings():
        if "-plain" in name and name not in REFUSED and (usage := json.loads(recording["body"]).get("usage")):
            counted = usage.get("prompt_tokens") or usage["input_tokens"]
            counted += usage.get("cache_read_input_tokens", 0)
            ratios.append(estimate_tokens(read_request(api, envelope(recording["request"]))) / counted)
    assert len(ratios) > 8
    assert 0.7 < sorted(ratios)[len(ratios) // 2] < 1.4
    assert all(0.2 < ratio < 5 for ratio in ratios)
