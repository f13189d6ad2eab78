"""Asks a target of the caller's own API for JSON, where it cannot take the request's format as it is."""

from warmgate.core.config.schema import Api
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.dialects.translation.requests.format_prompt import with_format_prompt
from warmgate.pipeline.call import Call
from warmgate.routing.plans import Target
from warmgate.structured.contracts import Contract


def takes_format(target: Target, api: Api, contract: Contract) -> bool:
    return contract.text is None or target.profile.holds_to_format(api, contract.written is not None)


def is_better_translated(call: Call, target: Target) -> bool:
    """Whether a forced tool, or another of its APIs, holds it to the format with nothing else lost."""
    try:
        _, written = call.wordings().written_for(target)
    except ApiError:
        return False
    return written.way != "prompt" and all(name.endswith(".strict") for name in written.dropped)


def prompted(target: Target, api: Api, contract: Contract, envelope: Envelope) -> Envelope:
    """Raises ApiError."""
    wants_object = contract.text is not None and set(contract.text.roots) == {"object"}
    return with_format_prompt(api, envelope, contract.written, wants_object and target.profile.json_object)
