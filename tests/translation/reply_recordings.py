"""Goes through the recorded replies."""

import json

from tests.support.needs import data_folder
from tests.translation.reply_support import APIS

DROPPED = {
    "anthropic-messages-stream-cite-server": ("server_tool_use", "web_search_tool_result"),
    "openai-responses-stream-enc-reason": ("code_interpreter_call",),
    "openai-chat-stream-n": ("choices",),
}


def recordings(subtests, check, is_wanted):
    """Runs `check` on each wanted recording, toward each of the other APIs."""
    count = 0
    for file in sorted(data_folder("recordings").glob("*.json")):
        recording, api = json.loads(file.read_text()), file.stem.split("-")[1]
        if api in APIS and is_wanted(file.stem, recording["status"]):
            count += 1
            for caller in (each for each in APIS if each != api):
                with subtests.test(f"{file.stem} to {caller}"):
                    check(file.stem, recording["body"].encode(), recording["status"], api, caller)
    return count


def assert_same(ours, theirs):
    for position, (call_id, name, arguments) in enumerate(ours.calls):
        their_id, their_name, their_arguments = theirs.calls[position]
        assert call_id
        assert (call_id, name) == (their_id or call_id, their_name)
        # Anthropic's SDK makes what it can of arguments that were cut short.
        assert arguments == their_arguments or theirs.stop == "length"
    assert len(ours.calls) == len(theirs.calls)
    assert (ours.text, ours.reasoning) == (theirs.text, theirs.reasoning)
    assert (ours.stop, ours.usage) == (theirs.stop, theirs.usage)
