"""Each limit is given as the number in the manual, so a changed constant fails its test."""

import pytest

KB, MB = 2**10, 2**20


def served_up_to(most, send, status, cause):
    """`send` makes a call of the size that it is given."""
    assert (under := send(most)).status == 200, under.body[:300]
    over = send(most + 1)
    assert over.status == status
    assert cause in over.message


def taken_up_to(most, take, error, cause):
    take(most)
    with pytest.raises(error, match=cause):
        take(most + 1)
