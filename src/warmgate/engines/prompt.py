"""A conversation with tools, as the plain messages that any chat template takes.

Many templates ignore tools, refuse a late system message or insist that roles alternate. So tools are
described in the system message, calls and results are text, and neighbours of one role are joined.
"""

import json
from collections.abc import Iterator
from itertools import groupby, takewhile
from operator import itemgetter

from warmgate.engines.calls import written_call
from warmgate.engines.messages import Call, Turn
from warmgate.engines.tools import Tool, Toolbox

# A small model calls nothing on instructions alone, nor on examples within the system message. If the
# examples' names begin alike, it calls whichever tool begins that way.
EXAMPLES = (
    Turn("user", "What time is it in Lima?"),
    Turn("assistant", "", (Call("tell_time", '{"city": "Lima"}'),)),
    Turn("tool", "14:05", result_of="tell_time"),
    Turn("assistant", "It is 14:05."),
    Turn("user", "Good morning!"),
    Turn("assistant", "Good morning! How can I help?"),
    Turn("user", "Find the price of 2 stamps."),
    Turn("assistant", "", (Call("find_price", '{"item": "stamp", "count": 2}'),)),
    Turn("tool", '{"euros": 3}', result_of="find_price"),
    Turn("assistant", "The price is 3 euros."),
    Turn("user", "Those were examples. The conversation starts now."),
    Turn("assistant", "OK."),
)


def prompt_for(turns: list[Turn], toolbox: Toolbox | None, *, system_role: bool) -> list[dict[str, str]]:
    opening = list(takewhile(lambda turn: turn.role == "system", turns))
    rest = turns[len(opening) :]
    if toolbox:
        opening.append(Turn("system", _instructions(toolbox)))
        rest = [*EXAMPLES, *rest]
    said = [("system" if system_role else "user", turn.text) for turn in opening]
    said += [("assistant" if turn.role == "assistant" else "user", _text(turn)) for turn in rest]
    return [
        {"role": role, "content": "\n\n".join(text for _, text in run)}
        for role, run in groupby(said, itemgetter(0))
    ]


def _instructions(toolbox: Toolbox) -> str:
    lines = ["You can use these tools:", *map(_described, toolbox.tools)]
    lines.append(f"To use a tool, reply only with: {written_call('name', '{arguments}')}")
    lines.append("Use a tool now." if toolbox.required else "If no tool is needed, answer in plain text.")
    return "\n".join(lines)


def _described(tool: Tool) -> str:
    schema = json.dumps(tool.parameters, ensure_ascii=False, separators=(",", ":"))
    return f"{tool.name}: {tool.description} Arguments: {schema}"


def _text(turn: Turn) -> str:
    return f"Result of {turn.result_of}: {turn.text}" if turn.role == "tool" else "\n".join(_lines(turn))


def _lines(turn: Turn) -> Iterator[str]:
    if turn.text:
        yield turn.text
    for call in turn.calls:
        yield written_call(call.name, call.arguments or "{}")
