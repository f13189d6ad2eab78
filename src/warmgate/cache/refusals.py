"""Which of an upstream's refusals will be the same a moment later."""

import re

_MAX_BYTES = 8192
# A 400 may also mean an empty balance or a badly sampled tool call, so only this kind counts.
_UNKNOWN_MODEL = re.compile(
    rb"model_not_found|(invalid|unknown)[ _]model|model not exist|not a valid model", re.IGNORECASE
)


def is_lasting_refusal(status: int, body: bytes) -> bool:
    if len(body) > _MAX_BYTES:
        return False
    return status == 404 or (status in (400, 422) and _UNKNOWN_MODEL.search(body) is not None)
