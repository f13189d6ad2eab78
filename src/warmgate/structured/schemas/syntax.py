"""The pieces of JSON's grammar."""

import re
from itertools import accumulate

MAX_DEPTH = 127  # the validator's own
KINDS = frozenset(("object", "array", "string", "number", "boolean", "null"))
KIND_BY_START = (
    {"{": "object", "[": "array", '"': "string", "t": "boolean", "f": "boolean", "n": "null"}
) | dict.fromkeys("-0123456789", "number")

_WHOLE = r"(?:0|[1-9][0-9]*)"
atom_characters = re.compile(r"[-+.0-9a-zA-Z]*").match
is_atom = re.compile(rf"-?{_WHOLE}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null").fullmatch
begins_atom = re.compile(
    rf"-|-?{_WHOLE}(?:\.|(?:\.[0-9]+)?(?:[eE][-+]?[0-9]*)?)|t(?:r(?:ue?)?)?|f(?:a(?:l(?:se?)?)?)?|n(?:u(?:ll?)?)?"
).fullmatch
string_characters = re.compile(r'(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+').match
begins_escape = re.compile(r"\\(?:u[0-9a-fA-F]{0,3})?").fullmatch
special_in_string = re.compile(r'["\\\x00-\x1f]').search

STRING = r'"(?:[^"\\]++|\\[\s\S])*+"'
_not_brackets = re.compile(rf'{STRING}|[^"\[\]{{}}]++')


def depth_of(json: str) -> int:
    steps = (1 if bracket in "[{" else -1 for bracket in _not_brackets.sub("", json))
    return max(accumulate(steps, initial=0))
