import pytest

from warmgate.engines.stops import StopFilter


@pytest.mark.parametrize(
    ("pieces", "passed", "stopped"),
    [
        (["one E", "N", "D two"], ["one ", "", ""], True),
        (["one E", "N", "ter"], ["one ", "", "ENter"], False),
        (["one", " EN"], ["one", " EN"], False),
        (["a; b END"], ["a"], True),
    ],
)
def test_text_is_held_only_while_it_could_begin_a_stop(pieces, passed, stopped):
    stops = StopFilter(["END", ";"])
    assert [stops.feed(piece, last=piece is pieces[-1]) for piece in pieces] == passed
    assert stops.stopped is stopped
