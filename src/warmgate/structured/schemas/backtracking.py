"""The validator counts backtracking steps string by string, so an answer with many gets fewer for each."""

from typing import TYPE_CHECKING

from warmgate.structured.schemas.pattern_crowds import Use
from warmgate.structured.schemas.slow_patterns import lengths_by_property
from warmgate.structured.schemas.validators import Dialect

if TYPE_CHECKING:
    from jsonschema_rs import JsonTextValidator

MAX_STRINGS_IN_FULL = 100
# Beyond so many strings, each gets the steps divided by this.
_CUTS = ((10 * MAX_STRINGS_IN_FULL, 100), (MAX_STRINGS_IN_FULL, 10))


class Rations:
    """The limit is compiled into a validator, so there is one for each."""

    def __init__(self, standalone: bytes, dialect: Dialect, uses: list[Use]) -> None:
        self._names = {use.name for use in uses if use.backtracks}
        self.validators = [
            (strings, dialect._replace(backtracks=max(dialect.backtracks // cut, 1)).validator(standalone))
            for strings, cut in (_CUTS if self._names else ())
        ]

    def is_valid(self, text: str, in_full: "JsonTextValidator") -> bool:
        if not self._may_cut(text):
            return in_full.is_valid(text)
        # Most answers pass with the fewest steps, which is quicker to learn than how many strings count.
        if (strictest := self.validators[0][1]).is_valid(text):
            return True
        due = self.validator_for(text) or in_full
        return due is not strictest and due.is_valid(text)

    def validator_for(self, text: str) -> "JsonTextValidator | None":
        """None if its strings get all their steps. Raises ValueError for a text that is not JSON."""
        if not self._may_cut(text):
            return None
        lengths = lengths_by_property(text)
        count = sum(lengths[name].total() for name in ({None} if None in self._names else self._names))
        return next((validator for strings, validator in self.validators if count > strings), None)

    def _may_cut(self, text: str) -> bool:
        return bool(self._names) and text.count('"') > 2 * MAX_STRINGS_IN_FULL
