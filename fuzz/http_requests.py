"""Seeded requests, well-formed or not, in the spellings on which HTTP parsers are known to disagree."""

_BODIES = (b"", b"{}", b"hello", b"x" * 26, b"0\r\n\r\n", b"GET /inner HTTP/1.1\r\nHost: h\r\n\r\n")
_METHODS = (b"GET", b"HEAD", b"PUT", b"OPTIONS", b"CONNECT", b"PRI", b"post", b"BREW", b"SOURCE", b"")
_TARGETS = (
    *(b"/b?c=d", b"/?", b"//a", b"*", b"*a", b"/a#b", b"/a b", b"/\xe9", b"/\x7f", b"/\0", b""),
    *(b"http://g/a", b"HTTP://g:1/a?b", b"http://g", b"http://g?a=/b", b"http://u@g/a", b"http:///a"),
    *(b"ftp://g/a", b"g:80", b"a", b"/a://b/c", b"*://g/a", b"http://g/\xe9", b"/a\tb", b"/a\fb"),
)  # fmt: skip
_VERSIONS = (
    *(b"HTTP/1.0", b"HTTP/1.0", b"HTTP/1.2", b"HTTP/2.0", b"HTTP/0.9", b"HTTP/1", b"HTTP/01.1"),
    *(b"http/1.1", b"RTSP/1.0", b"RTSP/1.1", b"ICE/1.0", b"HTTP/1.1 ", b""),
)
_LENGTHS = (
    *(b"0%d", b"+%d", b"-%d", b"%d.0", b"0x%x", b"%d_0", b"%d 0", b"%d,", b"%d, 1", b"%d;a", b'"%d"', b"1%d"),
    *(b"0" * 40 + b"%d", b"1844674407370955161%d", b"%d" + b"0" * 32, b"\xb2%d"),
)
_CODINGS = (
    *(b"Chunked", b"CHUNKED", b"identity", b"gzip", b"gzip, chunked", b"chunked, gzip", b"chunked, chunked"),
    *(b",chunked", b"chunked,", b"chunked;a=b", b'"chunked"', b"xchunked", b"chunkedx", b"chun ked", b""),
)
_SIZES = (b"%X", b"00%x", b"0x%x", b"+%x", b"-%x", b" %x", b"%x ", b"%x\t", b"%x_0", b"1%016x", b"%024x")
_EXTENSIONS = (
    *(b";a", b";a=b", b";a=b;c=d", b';a="b c"', b';a="b\\"c"', b';a="\r\n"', b';a="\n"', b';a="'),
    *(b" ;a", b"; a", b";a =b", b";a\n", b";a\rb", b";\0", b";a=\xe9", b";=b", b";", b";;"),
)  # fmt: skip
_FIELDS = (
    *((b"Connection", each) for each in (b"close", b"Close", b"keep-alive", b"a, close", b"close, a")),
    *((b"Connection", each) for each in (b"Upgrade", b"Content-Length", b"upgrade, close", b"closed", b"")),
    *((b"Expect", each) for each in (b"100-continue", b"100-Continue", b"other", b"")),
    *((b"Host", each) for each in (b"h", b"g", b"")),
    *((b"X-A", each) for each in (b"1", b"2", b"", b"\xe9", b"a\0b", b"a\x7fb")),
    *((b"X-A", each) for each in (b"a\rb", b"a\nb", b"a\r\n b")),
    *((name, b"1") for name in (b"", b"X A", b"X\xe9")),
    *((name, b"1") for name in (b"Content_Length", b"Content-Length", b"Content-Lengths")),
    *((b"Upgrade", b"h2c"), (b"Upgrade", b""), (b"Proxy-Connection", b"close"), (b"Trailer", b"X-A")),
    *((b"Transfer-Encoding", b"chunked"), (b"Transfer-Encoding", b""), (b"Content-Length", b"")),
)  # fmt: skip
_COLONS = (
    b":",
    b":  ",
    b":\t",
    b" : ",
    b"\t:",
    b":\r\n ",
    b":\r\n\t",
    b":\v",
    b":\f",
    b": \xa0",
    b"::",
    b" ",
)
_LINE_ENDS = (b"\n", b"\r", b"\r\r\n", b"\n\r", b" \r\n", b"\t\r\n", b"\v\r\n", b"\r\n ", b"\r\n \r\n", b"")


class RequestMaker:
    def __init__(self, rng):
        self._rng = rng
        self._oddness = rng.choice((0.01, 0.03, 0.1))

    def pipeline(self):
        """Clients repeat their heads, and the server has a shortcut for that."""
        rng = self._rng
        kinds = [self.request() for _ in range(rng.randrange(1, 4))]
        return rng.choices(kinds, k=rng.randrange(1, 6))

    def request(self):
        rng, body = self._rng, self._rng.choice(_BODIES)
        framings = self._usually(rng.choice(("l", "l", "c")), ("", "ll", "cc", "lc", "cl"))
        fields = [self._framing(kind, len(body)) for kind in framings]
        fields += self._usually([(b"Host", b"h")], ([],))
        fields += rng.choices(_FIELDS, k=rng.choice((0, 0, 0, 1, 1, 2)))
        if rng.random() < 0.1:
            fields += [(b"Connection", b"Upgrade"), (b"Upgrade", b"h2c")]
        rng.shuffle(fields)
        return self._first_line() + self._lines(fields) + (self._chunks(body) if "c" in framings else body)

    def _first_line(self):
        start = self._usually(b"", (b"\r\n", b"\n", b"\r", b" ", b"\r\n\r\n"))
        words = self._usually(b"POST", _METHODS), self._usually(b"/a", _TARGETS)
        gap = self._usually(b" ", (b"  ", b"\t"))
        return start + gap.join((*words, self._usually(b"HTTP/1.1", _VERSIONS))) + self._line_end()

    def _framing(self, kind, length):
        if kind == "l":
            name, value = b"Content-Length", self._usually(b"%d", _LENGTHS) % length
        else:
            name, value = b"Transfer-Encoding", self._usually(b"chunked", _CODINGS)
        return self._rng.choice((name, name.lower(), name.upper())), value

    def _lines(self, fields):
        lines = (name + self._usually(b": ", _COLONS) + value + self._line_end() for name, value in fields)
        return b"".join(lines) + self._line_end()

    def _chunks(self, body):
        rng = self._rng
        cut = rng.randrange(len(body) + 1)
        chunks = [
            self._size(len(part)) + part + self._line_end() for part in (body[:cut], body[cut:]) if part
        ]
        return (
            b"".join(chunks) + self._size(0) + self._lines(rng.choices(_FIELDS, k=rng.choice((0, 0, 1, 2))))
        )

    def _size(self, size):
        return self._usually(b"%x", _SIZES) % size + self._usually(b"", _EXTENSIONS) + self._line_end()

    def _line_end(self):
        return self._usually(b"\r\n", _LINE_ENDS, rarity=3)

    def _usually(self, usual, others, rarity=1):
        return self._rng.choice(others) if self._rng.random() * rarity < self._oddness else usual
