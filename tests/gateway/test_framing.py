"""Where requests begin and end, held against h11, and what the fuzzers found in that."""

import random
from collections import Counter

import pytest

from fuzz.http_requests import RequestMaker
from fuzz.serving import serve
from fuzz.targets.http_framing import compare
from fuzz.wires import run
from warmgate.http.request_reader import MAX_HEAD_BYTES


def request(target=b"/a", fields=b"Host: h\r\n"):
    return b"GET %b HTTP/1.1\r\n%b\r\n" % (target, fields)


def served(*reads):
    return run(serve(reads, random.Random(0)))


def test_generated_requests_are_framed_as_h11_frames_them_or_refused():
    verdicts = Counter()
    for seed in range(2000):
        verdicts.update(run(compare(b"".join(RequestMaker(random.Random(seed)).pipeline()))))
    assert min(verdicts["same"], verdicts["both refuse"]) > 500


@pytest.mark.parametrize("cut", [0, 10, MAX_HEAD_BYTES - 10])
@pytest.mark.parametrize(("excess", "is_refused"), [(-100, False), (100, True)])
def test_a_head_has_its_limit_behind_another_request_too(cut, excess, is_refused):
    long = request(fields=b"Host: h\r\nX-A: %b\r\n" % (b"a" * (MAX_HEAD_BYTES + excess)))
    reads = [request() + long[:cut], long[cut:]] if cut else [request() + long]
    assert (served(*filter(None, reads))[1] == 431) is is_refused


def test_space_after_a_value_is_no_part_of_it():
    (found,) = served(request(fields=b"Host: h \r\nX-A: 1\t\r\nX-A: 2 \r\n"))
    assert found.headers == {b"host": b"h", b"x-a": b"1, 2"}


@pytest.mark.parametrize(
    ("target", "path"), [(b"http://g", b"/"), (b"HTTPS://g/a?b", b"/a?b"), (b"http://g?a=/b", b"/?a=/b")]
)
def test_an_absolute_target_names_the_host_and_the_path(target, path):
    (found,) = served(request(target))
    assert (found.headers[b"host"], found.target) == (b"g", path)


@pytest.mark.parametrize("target", [b"*://g/a", b"*a", b"ftp://g/a", b"http://u@g/a"])
def test_other_targets_are_refused(target):
    assert served(request(target)) == [400]


def test_an_absolute_target_does_not_stand_in_for_the_host_header():
    assert served(request(b"http://g/a", fields=b"")) == [400]


def test_a_trailer_that_asks_to_close_ends_the_connection_for_a_known_head_too():
    plain = b"POST /a HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\n{}"
    closing = request(fields=b"Host: h\r\nTransfer-Encoding: chunked\r\n") + b"0\r\nConnection: close\r\n\r\n"
    for reads in ([plain + closing + plain], [plain + closing, plain]):
        assert [each.keep_alive for each in served(*reads)] == [True, False]


@pytest.mark.parametrize(
    "fields",
    [
        b"Content-Length: 0\r\nContent-Length: 0\r\n",
        b"Content-Length: 0\r\nTransfer-Encoding: chunked\r\n",
        b"Transfer-Encoding: gzip, chunked\r\n",
        b"X-A: 1\nX-B: 2\r\n",
        b"X-A: 1\rX-B: 2\r\n",
        b"X-A: 1\r\n 2\r\n",
        b"X-A : 1\r\n",
        b"Host: h\r\n",
    ],
)
def test_what_parsers_may_read_in_two_ways_is_refused(fields):
    assert served(request(fields=b"Host: h\r\n" + fields)) == [400]
