"""Judges each reply of the soak, and keeps the counts."""

from collections import Counter

from . import answers


class RefusedError(Exception):
    """The gateway reported an error, as it may when an upstream fails or a limit is reached."""


class WrongReplyError(Exception):
    """A reply was another's, damaged, or cut short without an error."""


class Witness:
    def __init__(self) -> None:
        self.outcomes: Counter[tuple[str, str]] = Counter()
        self.cache: Counter[str] = Counter()
        self.wrong: list[str] = []
        self._owners: dict[int, str] = {}

    def check_text(self, tenant: str, orders: set[int], text: str, *, whole: bool = True) -> None:
        serial = answers.serial_of(text)
        if serial is None:
            require(not whole and not text, f"no answer: {text[:80]!r}")
            return
        expected = answers.answer(orders, serial)
        require(
            text == expected if whole else expected.startswith(text), f"asked {orders}, got {text[:80]!r}"
        )
        self.check_owner(tenant, serial)

    def check_owner(self, tenant: str, serial: int) -> None:
        owner = self._owners.setdefault(serial, tenant)
        require(owner == tenant, f"{tenant} got reply {serial} of {owner}")


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise WrongReplyError(otherwise)
