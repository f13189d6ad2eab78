"""What an upstream's error says, in any provider's words."""

import re

OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|(prompt|input) is too long|maximum (context|prompt) length"
    r"|exceeds? (the )?(model's |available )?(context (window|size|length|limit)|maximum number of tokens)"
    r"|longer than the (model's context|maximum model) length|exceeded model token limit"
    r"|reduce the length of the messages|range of input length|context length exceeded|prompt too long"
    r"|greater than the context length|context window exceeds limit",
    re.IGNORECASE,
)
# A Response that failed has a code and no type. These are the codes for what the caller sent.
CALLERS_CODES = re.compile(
    r"invalid_(prompt|base64_image|image\w*)|image_(\w*too_\w+|parse_error|file_not_found)|empty_image_file"
    r"|unsupported_image_media_type|failed_to_download_image|bio_policy|\w+_policy_violation"
)
_BAD_REQUEST = re.compile(
    rf'"(invalid_request_error|BadRequestError|{CALLERS_CODES.pattern})"'
    r'|"(code|status_code)"\s*:\s*"?(400|413|422)\b'
)
# Anthropic, Gemini, xAI, DashScope and Groq send these with a status that blames the request.
_ACCOUNT_TROUBLE = re.compile(
    r"credit balance is too low|reached your specified (workspace )?API usage limits"
    r'|organization has been disabled|API_KEY_INVALID|Incorrect API key provided|"Arrearage"'
    r'|"((rate_limit|capacity)_exceeded|model_decommissioned)"'
)
_THROTTLING = re.compile(r'"rate_limit_(error|exceeded)"|"(code|status_code)"\s*:\s*"?429\b')
_BYTES_READ = 4096


def is_overflow(report: bytes) -> bool:
    """Whether the prompt did not fit the model's context window."""
    return OVERFLOW.search(_text(report)) is not None


def blames_the_request(report: bytes) -> bool:
    return _BAD_REQUEST.search(_text(report)) is not None


def blames_the_account(report: bytes) -> bool:
    return _ACCOUNT_TROUBLE.search(_text(report)) is not None


def is_throttling(report: bytes) -> bool:
    return _THROTTLING.search(_text(report)) is not None


def _text(report: bytes) -> str:
    """An error may quote the request between its message and its code, so both ends are read."""
    ends = report if len(report) <= 2 * _BYTES_READ else report[:_BYTES_READ] + report[-_BYTES_READ:]
    return ends.decode(errors="replace")
