"""An upstream's error in the caller's API. Its wording is kept, since clients match on it."""

import html
import re
from types import MappingProxyType
from typing import Any

import msgspec

from warmgate.core.errors import ApiError
from warmgate.core.units import KB
from warmgate.dialects.complaints import CALLERS_CODES, OVERFLOW
from warmgate.dialects.dialect import UNREADABLE
from warmgate.dialects.translation.replies.apis import APIS
from warmgate.dialects.translation.replies.reader import at, count_at, text_at
from warmgate.dialects.translation.terms import ReplyTerms

_LONGEST_MESSAGE = 16 * KB
_LONGEST_PAGE_TEXT = 1000
_LONGEST_CODE = 100
# For an error inside a 200, by its code or type.
_STATUSES = MappingProxyType(
    {
        "invalid_request_error": 400,
        "authentication_error": 401,
        "billing_error": 402,
        "permission_error": 403,
        "not_found_error": 404,
        "request_too_large": 413,
        "rate_limit_error": 429,
        "rate_limit_exceeded": 429,
        "insufficient_quota": 429,
        "api_error": 500,
        "server_error": 500,
        "timeout_error": 504,
        "overloaded_error": 529,
        "server_is_overloaded": 529,
    }
)
# Groq's "out of capacity", and Cloudflare's failures.
_PRIVATE_STATUSES = MappingProxyType(
    {498: 503, 524: 504} | dict.fromkeys((520, 521, 522, 523, 525, 526), 502)
)

_OVERFLOW_CODE = "context_length_exceeded"
_OVERFLOW_WORDS = "prompt is too long"
_OVERFLOW_SIZES = re.compile(
    r"maximum (?:context|prompt) length is (\d{1,12})\D{1,80}(\d{1,12}) (?:input )?tokens"
)
_MARKUP = re.compile(r"<(style|script)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)


def translate_error(status: int, body: bytes, terms: ReplyTerms) -> tuple[int, bytes]:
    error = restated(read_report(body), terms, status if 400 <= status < 600 else 502)
    return error.status, APIS[terms.caller_api].dialect.error_body(error)


def read_report(body: bytes) -> Any:
    """The JSON of an error, or else the words in it."""
    try:
        return msgspec.json.decode(body)
    except UNREADABLE:
        text = body[:_LONGEST_MESSAGE].decode(errors="replace")
    if text.lstrip().startswith("<"):
        # Shortened first, since a character reference of thousands of digits makes `unescape` raise.
        text = html.unescape(" ".join(_MARKUP.sub(" ", text).split())[: 2 * _LONGEST_PAGE_TEXT])
    return " ".join(text.split())[:_LONGEST_PAGE_TEXT]


def restated(report: Any, terms: ReplyTerms, status: int | None = None) -> ApiError:
    """`status` is None for an error inside a 200."""
    if isinstance(report, list) and report:  # as Gemini sends it
        report = report[0]
    fields = at(report, "error") if isinstance(at(report, "error"), dict) else report
    code, kind = text_at(fields, "code"), text_at(fields, "type")
    message = _message(fields) or f"The upstream failed with status {status or 200} and gave no reason."
    status = status or _implied_status(fields, code, kind)
    if status != 429 and OVERFLOW.search(f"{code} {kind} {message}"):
        status, code = 400, _OVERFLOW_CODE
        if terms.caller_api == "messages":
            message = _in_anthropics_words(message)
    elif status == 429 and code != "insufficient_quota":
        code = "rate_limit_exceeded"
    elif status == 529 and terms.caller_api != "messages":
        status = 503
    elif status == 503 and terms.caller_api == "messages" and "overloaded" in f"{code} {message}".lower():
        status = 529
    code = (code or kind or "upstream_error")[:_LONGEST_CODE]
    return ApiError(_PRIVATE_STATUSES.get(status, status), code, message, param=text_at(fields, "param"))


def _message(fields: Any) -> str:
    said = at(fields, "message") or at(fields, "error") or at(fields, "detail") or fields or ""
    try:
        message = said if isinstance(said, str) else msgspec.json.encode(said).decode()
    except RecursionError:
        message = ""
    # OpenRouter's own message is only "Provider returned error".
    if cause := text_at(fields, "metadata", "raw"):
        message = f"{message}: {cause}"
    return message[:_LONGEST_MESSAGE]


def _implied_status(fields: Any, code: str | None, kind: str | None) -> int:
    for name in ("status_code", "code", "status"):
        if 400 <= (status := count_at(fields, name)) < 600:
            return status
    if CALLERS_CODES.fullmatch(code or ""):
        return 400
    return _STATUSES.get(code or "") or _STATUSES.get(kind or "", 502)


def _in_anthropics_words(message: str) -> str:
    """Claude Code compacts its history on these words, and by the two numbers if it is given them."""
    if _OVERFLOW_WORDS in message:
        return message
    if sizes := _OVERFLOW_SIZES.search(message):
        limit, asked = int(sizes[1]), int(sizes[2])
        if asked > limit:
            return f"{_OVERFLOW_WORDS}: {asked} tokens > {limit} maximum. {message}"
    return f"{_OVERFLOW_WORDS}: {message}"
