import json

import pytest

from warmgate.core.envelope import Envelope
from warmgate.core.errors import ApiError
from warmgate.structured.shaping import Options, take_options


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({}, None),
        ({"blocks": False, "chunk_type": None, "max_chunk_size": None}, None),
        ({"blocks": True}, Options(None, True)),
        ({"chunk_type": "dynamic"}, Options(400, False)),
        ({"chunk_type": "dynamic", "max_chunk_size": 16, "blocks": True}, Options(16, True)),
    ],
)
def test_the_fields_are_taken_out(fields, options):
    envelope = Envelope(json.dumps({"model": "m", **fields}).encode())
    assert take_options(envelope, "chat", True) == options
    assert json.loads(envelope.body()) == {"model": "m"}


@pytest.mark.parametrize(
    ("fields", "api", "stream", "complaint"),
    [
        *((f'"chunk_type":{bad}', "chat", True, 'must be "dynamic"') for bad in ('"fixed"', "[]", "false")),
        *(
            (f'"max_chunk_size":{bad},"chunk_type":"dynamic"', "chat", True, "from 16 to 8192")
            for bad in ("0", "15", "8193", "true", "20.5", '"20"', "1e999", "9" * 99)
        ),
        *((f'"blocks":{bad}', "chat", False, "true or false") for bad in ("1", '"true"', '["code"]')),
        ('"max_chunk_size":20', "chat", True, "needs `chunk_type"),
        ('"chunk_type":"dynamic"', "chat", False, "needs `stream: true`"),
        ('"chunk_type":"dynamic"', "messages", True, "only in Chat"),
        ('"blocks":true', "embeddings", False, "only in Chat"),
    ],
)
def test_a_bad_request_is_told_why(fields, api, stream, complaint):
    with pytest.raises(ApiError, match=complaint) as caught:
        take_options(Envelope(f"{{{fields}}}".encode()), api, stream)
    assert (caught.value.status, caught.value.param) == (400, fields.split('"')[1])
