"""A URL is read or refused in words that quote none of it, and an escaped password comes out whole."""

from urllib.parse import quote

from warmgate.core.valkey_url import parse_valkey_url

_SECRET = "s3cr3t"
WORDS = (
    b"redis://",
    b"+sentinel",
    b"[::1]",
    b"%40",
    b"?sentinel_password=",
    b"&ssl_certfile=",
    _SECRET.encode(),
)


def seeds():
    yield b"redis://127.0.0.1:6379/2"
    yield b"valkeys://ann:s3cr3t@a.example:1,[::1]:2?ssl_certfile=c&ssl_keyfile=k"
    yield b"redis+sentinel://:s3cr3t@a,b/primary/1?sentinel_username=u&sentinel_password=s3cr3t"


def check(data):
    text = data.decode(errors="replace")
    if text:
        escaped = quote(text, safe="")
        url = parse_valkey_url(f"redis+sentinel://:{escaped}@a/primary?sentinel_password={escaped}")
        assert url.login.password == url.sentinel_login.password == text
    try:
        url = parse_valkey_url(text)
    except ValueError as error:
        refusal = error
    else:
        assert url.hosts
        assert all(each.host and 0 < each.port < 65536 for each in url.hosts)
        return
    assert type(refusal) is ValueError
    assert _SECRET not in str(refusal)
