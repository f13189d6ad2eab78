"""The upstream's replies, rendered ahead of time so that serving one costs little."""

from random import Random

import msgspec

from .prose import passage

TARGET_MODEL = "qwen3-32b"
TARGET_MESSAGES_MODEL = "claude-haiku-4-5"
VARIANTS = 256
STREAM_EVENTS = 200
EVENT_GAP_SECONDS = 0.005
_CHARACTERS_PER_EVENT = 4
_CREATED = 1_790_000_000


def plain_text(variant: int) -> str:
    return passage(Random(variant), 560)


def streamed_text(variant: int, events: int = STREAM_EVENTS) -> str:
    return passage(Random(variant), events * _CHARACTERS_PER_EVENT)


def chat_completion(variant: int, text: str | None = None) -> bytes:
    text = text or plain_text(variant)
    message: dict[str, object] = {"role": "assistant", "content": text, "refusal": None, "annotations": []}
    usage = {"prompt_tokens": 231, "completion_tokens": 140, "total_tokens": 371}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
    return _whole(variant, {**_envelope(variant, "chat.completion"), "choices": [choice], "usage": usage})


def anthropic_message(variant: int) -> bytes:
    message = {
        "id": f"msg_{_identifier(variant)}",
        "type": "message",
        "role": "assistant",
        "model": TARGET_MESSAGES_MODEL,
        "content": [{"type": "text", "text": plain_text(variant)}],
        "stop_reason": "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 231, "cache_read_input_tokens": 0, "output_tokens": 140},
    }
    return _whole(variant, message)


def chat_stream(variant: int, events: int = STREAM_EVENTS, text: str | None = None) -> list[bytes]:
    """One write for each content event. The opening rides with the first and the ending with the last."""
    text, envelope = text or streamed_text(variant, events), _envelope(variant, "chat.completion.chunk")
    starts = range(0, len(text), _CHARACTERS_PER_EVENT)
    writes = [_delta(envelope, {"content": text[at : at + _CHARACTERS_PER_EVENT]}) for at in starts]
    head = _head(
        variant,
        "content-type: text/event-stream; charset=utf-8",
        "transfer-encoding: chunked",
        "x-accel-buffering: no",
    )
    writes[0] = head + _delta(envelope, {"role": "assistant", "content": ""}) + writes[0]
    writes[-1] += _delta(envelope, {}, "stop") + _event(b"[DONE]") + b"0\r\n\r\n"
    return writes


def _identifier(variant: int) -> str:
    return Random(variant).randbytes(14).hex()


def _envelope(variant: int, kind: str) -> dict[str, object]:
    return {
        "id": f"chatcmpl-{_identifier(variant)}",
        "object": kind,
        "created": _CREATED + variant,
        "model": TARGET_MODEL,
        "service_tier": "default",
        "system_fingerprint": "fp_3b9d52c7e1",
    }


def _delta(envelope: dict[str, object], delta: dict[str, str], finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
    return _event(msgspec.json.encode({**envelope, "choices": [choice]}))


def _event(data: bytes) -> bytes:
    event = b"data: %s\n\n" % data
    return b"%x\r\n%s\r\n" % (len(event), event)


def _whole(variant: int, document: object) -> bytes:
    body = msgspec.json.encode(document)
    return _head(variant, "content-type: application/json", f"content-length: {len(body)}") + body


def _head(variant: int, *framing: str) -> bytes:
    lines = (
        "HTTP/1.1 200 OK",
        "date: Mon, 21 Sep 2026 14:13:20 GMT",
        "server: benchmark",
        *framing,
        f"x-request-id: req_{_identifier(variant)}",
        f"openai-processing-ms: {300 + variant}",
        "x-ratelimit-limit-requests: 10000",
        "x-ratelimit-limit-tokens: 30000000",
        f"x-ratelimit-remaining-requests: {9999 - variant}",
        f"x-ratelimit-remaining-tokens: {29_999_000 - 371 * variant}",
        "x-ratelimit-reset-requests: 6ms",
        "x-ratelimit-reset-tokens: 2ms",
        "strict-transport-security: max-age=31536000",
    )
    return "\r\n".join(lines).encode() + b"\r\n\r\n"
