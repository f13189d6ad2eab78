"""A form is read or refused with a 400, and a file comes out with the name and the bytes that went in."""

from contextlib import suppress

import httpx

from warmgate.api.documents.multipart import MAX_FIELDS, read_form
from warmgate.core.errors import ApiError

_KIND = "multipart/form-data; boundary=edge"
WORDS = (b"\r\n", b"\r\n\r\n", b"\r\n--edge", b"--", b'; filename="', b"; filename*=UTF-8''", b'\\"', b"%22")


def seeds():
    yield _KIND.encode() + b"\n" + _written("a.txt", b"Tea is hot.")
    yield (
        b'multipart/form-data; a=b; boundary="edge"\nfirst\r\n--edge\r\n'
        b"content-disposition: form-data; name=file; filename*=utf-8''%C3%A9\r\n\r\n\r\n--edge--"
    )
    yield 'a "é"; b\\c.txt\n\r\n--edg\r\n'.encode()


def check(data):
    first, _, rest = data.partition(b"\n")
    with suppress(ApiError):
        fields = read_form(first.decode("latin-1"), rest)
        assert len(fields) <= MAX_FIELDS
        assert (
            all(b"\r\n--edge" not in bytes(each.value) for each in fields.values()) or first != _KIND.encode()
        )
    name = first.decode(errors="replace")[:200]
    if name.isprintable() and name and "%22" not in name and b"\r\n--edge" not in b"\r\n" + rest:
        fields = read_form(_KIND, _written(name, rest))
        assert fields == {"purpose": (None, b"assistants"), "file": (name, rest)}


def _written(name, content):
    """As the providers' Python SDKs write it."""
    form = {"data": {"purpose": "assistants"}, "files": {"file": (name, content, "text/plain")}}
    return httpx.Request("POST", "/", headers={"content-type": _KIND}, **form).read()
