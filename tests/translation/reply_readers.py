"""The official SDKs reading given bytes from a socket, and what they make of them in common words."""

import json
from contextlib import closing, contextmanager
from dataclasses import dataclass

import anthropic
import openai

from tests.support.upstream import Upstream
from tests.translation.reply_support import DONE, parsed

FAILURES = (openai.APIError, anthropic.APIError)
_ASKED = [{"role": "user", "content": "hi"}]
_WITH_THINKING = {"messages": _ASKED, "max_tokens": 9, "thinking": {"type": "adaptive"}}


@dataclass
class Gist:
    text: str
    reasoning: str
    calls: list
    stop: str
    usage: tuple  # all input, cached input, output


class Sdks:
    def __init__(self, url, server):
        self._server = server
        options = {"api_key": "none", "max_retries": 0}
        self.openai = openai.OpenAI(base_url=f"{url}/v1", **options)
        self.anthropic = anthropic.Anthropic(base_url=url, **options)

    def body(self, api, body, status=200, model="m"):
        self._server.script = lambda turn: turn.reply(body, status)
        if api == "chat":
            return self.openai.chat.completions.create(model=model, messages=_ASKED)
        if api == "responses":
            return self.openai.responses.create(model=model, input="hi")
        return self.anthropic.messages.create(model=model, **_WITH_THINKING)

    def stream(self, api, stream, model="m"):
        """The final object of the SDK's stream helper."""
        self._server.script = lambda turn: turn.reply(stream, 200, {"content-type": "text/event-stream"})
        if api == "chat":
            usage = {"include_usage": True}
            with self.openai.chat.completions.stream(
                model=model, messages=_ASKED, stream_options=usage
            ) as helper:
                list(helper)
                return helper.current_completion_snapshot
        if api == "responses":
            with self.openai.responses.stream(model=model, input="hi") as helper:
                return list(helper)[-1].response
        with self.anthropic.messages.stream(model=model, **_WITH_THINKING) as helper:
            list(helper)
            return helper.get_final_message()


@contextmanager
def sdks_at(url, server):
    """`server` is at `url`, or behind it."""
    readers = Sdks(url, server)
    with readers.openai, readers.anthropic:
        yield readers


@contextmanager
def running_sdks():
    with closing(Upstream()) as server, sdks_at(server.url.removesuffix("/v1"), server) as readers:
        yield readers


def readable(name, stream):
    """A recording in a form that OpenAI's stream helper can add up.

    It fails on Mistral's content lists and Perplexity's repeated fields, and skips a chunk with no `object`.
    """
    if not name.startswith(("mistral-chat-stream-reason", "perplexity", "moonshot")):
        return stream
    events = parsed(stream)
    for each in events:
        each["object"] = "chat.completion.chunk"
        for choice in each["choices"]:
            choice.pop("message", None)
            choice["delta"] = _without_parts(choice["delta"])
    return b"".join(b"data: %b\n\n" % json.dumps(each).encode() for each in events) + DONE


def _without_parts(message):
    if not isinstance(parts := message.get("content"), list):
        return message
    thoughts = [thought["text"] for part in parts for thought in part.get("thinking", ())]
    return {"reasoning": "".join(thoughts), "content": "".join(part.get("text", "") for part in parts)}


def gist(api, reply):
    fields = reply.to_dict(warnings=False)
    return {"chat": _of_chat, "responses": _of_responses, "messages": _of_messages}[api](fields)


def _arguments(text):
    try:
        return json.loads(text or "{}") or {}
    except ValueError:
        return text


def _of_chat(reply):
    choice, usage = reply["choices"][0], reply["usage"]
    message = _without_parts(choice["message"])
    calls = [
        (each["id"], each["function"]["name"], _arguments(each["function"]["arguments"]))
        for each in message.get("tool_calls") or ()
    ]
    stop = {"stop": "end", "tool_calls": "tools", "content_filter": "refusal"}.get(choice["finish_reason"])
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    # Gemini counts its reasoning in the total alone.
    output = max(usage["completion_tokens"], usage.get("total_tokens", 0) - usage["prompt_tokens"])
    return Gist(
        (message.get("content") or "") + (message.get("refusal") or ""),
        message.get("reasoning_content") or message.get("reasoning") or "",
        calls,
        "refusal" if message.get("refusal") else stop or choice["finish_reason"],
        (usage["prompt_tokens"], min(cached, usage["prompt_tokens"]), output),
    )


def _of_responses(reply):
    items, usage = reply["output"], reply["usage"]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    calls = [
        (each["call_id"], each["name"], _arguments(each["arguments"]))
        for each in items
        if each["type"] == "function_call"
    ]
    reason = (reply["incomplete_details"] or {}).get("reason")
    stop = {"max_output_tokens": "length", "content_filter": "refusal"}.get(
        reason, "tools" if calls else "end"
    )
    cached = usage["input_tokens_details"]["cached_tokens"]
    return Gist(
        "".join(part.get("text") or part["refusal"] for part in parts),
        "".join("\n\n".join(part["text"] for part in item.get("summary", ())) for item in items),
        calls,
        "refusal" if any(part["type"] == "refusal" for part in parts) else stop,
        (usage["input_tokens"], min(cached, usage["input_tokens"]), usage["output_tokens"]),
    )


def _of_messages(reply):
    blocks, usage = reply["content"], reply["usage"]
    cached = usage.get("cache_read_input_tokens") or 0
    written = usage.get("cache_creation_input_tokens") or 0
    explanation = (reply.get("stop_details") or {}).get("explanation") or ""
    stops = {"end_turn": "end", "tool_use": "tools", "max_tokens": "length", "refusal": "refusal"}
    return Gist(
        "".join(block.get("text", "") for block in blocks) + explanation,
        "".join(block.get("thinking", "") for block in blocks),
        [(each["id"], each["name"], each["input"]) for each in blocks if each["type"] == "tool_use"],
        stops[reply["stop_reason"]],
        (usage["input_tokens"] + cached + written, cached, usage["output_tokens"]),
    )
