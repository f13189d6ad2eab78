"""A plain reply is refused with a 502, or becomes JSON. One called faithful is a reply of the other API.

The first byte chooses the upstream's API and the options.
"""

import json

from fuzz.inputs import strict_json
from fuzz.json_changes import Changer
from fuzz.replies import events_in, streams_in, terms_for
from tests.translation.reply_support import APIS, completion
from warmgate.core.errors import ApiError
from warmgate.dialects.answer_text import answer_text
from warmgate.dialects.dialect import Verdict
from warmgate.dialects.reshaping import as_plain, as_stream
from warmgate.dialects.token_counts import reported_in_reply
from warmgate.dialects.translation.replies import translate_error, translate_reply
from warmgate.dialects.translation.replies.apis import APIS as PARTS

WORDS = (rb"\ud83d", b"<think>", b"</think>", b"1e999", b'"error":')
_CALL = {"id": "a", "type": "function", "function": {"name": "patch", "arguments": '{"input":"x"}'}}
_OTHERS = (
    completion(role="assistant", content="<think>a</think>b", reasoning_content="Hm", tool_calls=[_CALL]),
    {"type": "error", "error": {"type": "overloaded_error", "message": "Busy", "code": 429, "param": "n"}},
)
_BODIES = [
    [
        *filter(None, (as_plain(api, each) for each in streams_in(api))),
        *(json.dumps(each).encode() for each in _OTHERS),
    ]
    for api in APIS
]
_CHANGERS = [Changer(map(json.loads, bodies)) for bodies in _BODIES]


def seeds():
    return [bytes([at + more]) + each for at in range(3) for more in (0, 3, 6) for each in _BODIES[at]]


def mutate(data, rng):
    return data[:1] + _CHANGERS[sum(data[:1]) % 3].changed(data[1:], rng)


def check(data):
    body = data[1:]
    assert reported_in_reply(body).input >= 0
    for terms in terms_for(sum(data[:1])):
        check_translation(body, terms)
    if (stream := as_stream(terms.upstream_api, body, include_usage=True)) is not None:
        assert list(events_in(stream))
        tracker = PARTS[terms.upstream_api].dialect.tracker()
        tracker.read(stream)
        assert tracker.verdict(True, False) is Verdict.GOOD
        assert answer_text(as_plain(terms.upstream_api, stream) or body) == answer_text(body)


def check_translation(body, terms):
    dialect = PARTS[terms.caller_api].dialect
    assert strict_json(translate_error(429, body, terms)[1])["error"]["message"]
    try:
        translated = translate_reply(body, terms)
    except ApiError as error:
        refusal = error
    else:
        assert isinstance(strict_json(translated.body), dict)
        verdict = dialect.judge(translated.body).verdict
        assert not translated.is_faithful or verdict in (Verdict.GOOD, Verdict.UNSURE)  # as of a refusal
        return
    assert refusal.status == 502
    assert strict_json(dialect.error_body(refusal))
