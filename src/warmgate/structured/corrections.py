"""What follows from an invalid answer: the request that asks again, and the error when none is left."""

from collections.abc import Sequence

import msgspec
from msgspec import Raw

from warmgate.core.config.schema import Api
from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.dialects.translation.requests.format_prompt import format_prompt
from warmgate.dialects.translation.requests.raw_objects import all_elements, encoded, members, text
from warmgate.structured.contracts import Contract
from warmgate.structured.usage import Usage
from warmgate.structured.verdicts import ViolationError

_LONGEST_QUOTED = 8000
_LONGEST_RETURNED = 100_000
_PROBLEMS_IN_MESSAGE = 5


def corrected_request(
    api: Api, envelope: Envelope, contract: Contract, violations: Sequence[ViolationError], model: Raw | None
) -> Envelope:
    """Each failure is added at the end, so that the prompt so far stays cached. Raises ApiError."""
    name = "input" if api == "responses" else "messages"
    history = envelope.fields.get(name)
    turns: list[object] = [*all_elements(history, name)]
    if (question := text(history)) is not None:
        turns = [{"role": "user", "content": question}]
    for at, violation in enumerate(violations):
        turns.append({"role": "assistant", "content": _quoted(violation)})
        is_schema_known = any(earlier.tool is None for earlier in violations[:at])
        turns.append({"role": "user", "content": _correction(violation, contract, is_schema_known)})
    changes = {name: encoded(turns)} | ({} if model is None else {"model": model})
    return Envelope(bytes(encoded(envelope.fields | changes)))


def invalid_output(violation: ViolationError, attempts: int) -> ApiError:
    subject = "The answer does" if violation.tool is None else f"The arguments for `{violation.tool}` do"
    tries = f" after {attempts} attempts" if attempts > 1 else ""
    problems = "; ".join(_lines(violation)[:_PROBLEMS_IN_MESSAGE])
    message = f"{subject} not fit the schema{tries}: {problems}."
    return ApiError(422, "invalid_output", message, headers=b"x-should-retry: false\r\n")


def with_details(error_json: bytes, violation: ViolationError, attempts: int, usage: Usage) -> bytes:
    """Adds to the `error` of a body or of an event's data, which every API has."""
    fields = members(Raw(error_json))
    details = {
        "errors": [{"pointer": each.pointer, "message": each.message} for each in violation.problems],
        "last_text": violation.text[:_LONGEST_RETURNED],
        "tool": violation.tool,
        "attempts": attempts,
        "usage": usage,
    }
    return msgspec.json.encode({**fields, "error": {**members(fields["error"]), **details}})


def _quoted(violation: ViolationError) -> str:
    """Never blank, and a call as text: the APIs refuse an empty turn, and a call that has no result."""
    said = violation.text[:_LONGEST_QUOTED].strip()
    return f"(I called `{violation.tool}` with: {said})" if violation.tool else said or "(nothing)"


def _correction(violation: ViolationError, contract: Contract, is_schema_known: bool) -> str:
    problems = "\n".join(f"- {line}" for line in _lines(violation))
    if violation.tool is not None:
        return f"The call was not made, because its arguments are invalid:\n{problems}\nCall the tool again."
    # The upstream may have ignored the schema without a word.
    request = "Write the whole JSON again, corrected." if is_schema_known else format_prompt(contract.written)
    return f"That answer is invalid:\n{problems}\n{request}"


def _lines(violation: ViolationError) -> list[str]:
    return [
        f"at {each.pointer}: {each.message}" if each.pointer else each.message for each in violation.problems
    ]
