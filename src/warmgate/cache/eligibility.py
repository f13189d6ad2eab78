"""Whether a request's answer may be reused."""

import re

from warmgate.core.config.schema import When
from warmgate.core.envelope import Envelope

_FILE_ID = re.compile(rb'"file_id"\s*:\s*"')


def sampling_reason(envelope: Envelope, when: When) -> str | None:
    """Why `cache.when` rules a generated answer out, if it does."""
    if when == "always":
        return None
    fields = envelope.fields
    temperature = envelope.read("temperature", float)
    if when == "auto" and "n" in fields and (envelope.read("n", float) or 1) > 1:
        return "sampled"
    if temperature == 0 or (when == "auto" and temperature is None):
        return None
    # llama.cpp and Ollama take a negative seed to mean a random one.
    if "seed" in fields and (seed := envelope.read("seed", int)) is not None and seed >= 0:
        return None
    return "sampled"


def mentions_stored_file(canonical: bytes) -> bool:
    """A provider's file can be deleted. Inside a string these quotes would be escaped."""
    return (at := canonical.find(b'"file_id"')) >= 0 and _FILE_ID.search(canonical, at) is not None
