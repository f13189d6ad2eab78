import pytest

from warmgate.engines.stops import StopFilter


@pytest.mark.parametrize(
    ("pieces", "passed", "matched"),
    [
        (["one E", "N", "D two"], ["one ", "", ""], "END"),
        (["one E", "N", "ter"], ["one ", "", "ENter"], None),
        (["one", " EN"], ["one", " EN"], None),
        (["a; b END"], ["a"], ";"),
    ],
)
def test_text_is_held_only_while_it_could_begin_a_stop(pieces, passed, matched):
    stops = StopFilter(["END", ";"])
    assert [stops.feed(piece, last=piece is pieces[-1]) for piece in pieces] == passed
    assert stops.matched == matched
