"""Lark grammars for what the model may write. `calls.py` reads what they allow."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from warmgate.engines.calls import MARKER
from warmgate.engines.chat_request import ChatRequest
from warmgate.engines.schemas import Constraint, arguments_constraint, enforceable
from warmgate.engines.tools import Toolbox

ONLY_CALLS = f'start: "{MARKER}" calls'
# A lazy lexeme ends at its first match, so text cannot run on past a marker.
TEXT_THEN_CALLS = f'start: TEXT | lead calls\nlead[lazy]: TEXT "{MARKER}"\nTEXT: /(?s:.*)/'


@dataclass(frozen=True)
class Grammars:
    """Each is None where the request has no such constraint."""

    answer: str | None
    only_calls: str | None = None
    text_then_calls: str | None = None


def grammars_for(request: ChatRequest, complaint_about: Callable[[str], str]) -> Grammars:
    answer = None
    if request.schema is not None:
        (constraint,) = enforceable([Constraint("response_format", request.schema)], complaint_about)
        answer = f"start: {constraint.rule}"
    if request.toolbox is None:
        return Grammars(answer)
    arguments = enforceable([arguments_constraint(tool) for tool in request.toolbox.tools], complaint_about)
    calls = _calls(request.toolbox, arguments)
    return Grammars(answer, f"{ONLY_CALLS}\n{calls}", f"{TEXT_THEN_CALLS}\n{calls}")


def _calls(toolbox: Toolbox, arguments: list[Constraint]) -> str:
    more = f' ("\\n{MARKER}" call){{0,{toolbox.most_calls - 1}}}' if toolbox.most_calls > 1 else ""
    names = (json.dumps(f"{tool.name} ", ensure_ascii=False) for tool in toolbox.tools)
    call = " | ".join(f"{name} arguments{index}" for index, name in enumerate(names))
    rules = (f"arguments{index}: {each.rule}" for index, each in enumerate(arguments))
    return "\n".join([f"calls: call{more}", f"call: {call}", *rules])
