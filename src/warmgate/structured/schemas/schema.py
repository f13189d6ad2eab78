"""A compiled schema, and its verdict."""

from contextlib import suppress
from itertools import islice

from warmgate.structured.schemas.backtracking import MAX_STRINGS_IN_FULL, Rations
from warmgate.structured.schemas.branching import Branching
from warmgate.structured.schemas.checker import Checker
from warmgate.structured.schemas.faults import MisfitError, Problem, SchemaError, pointer_to, shortened
from warmgate.structured.schemas.hazards import check_unevaluated_nesting, has_crowded_numbers
from warmgate.structured.schemas.named import Library, with_names_filled_in
from warmgate.structured.schemas.outline import Place, places_in, target_of
from warmgate.structured.schemas.pattern_crowds import backtracks_for_each
from warmgate.structured.schemas.reading import Node, read_tree, write_tree
from warmgate.structured.schemas.rules import UNLIMITED, Rules
from warmgate.structured.schemas.shapes import Shapes
from warmgate.structured.schemas.slow_patterns import patterns_in, slow_patterns_among
from warmgate.structured.schemas.syntax import MAX_DEPTH
from warmgate.structured.schemas.validators import Dialect, compiled_size_of_patterns, draft_of

MAX_PROBLEMS = 10
# The validator lists every error before it gives one, so a longer text gets only its first.
_LONGEST_LISTED = 8000
_LONGEST_EXPLAINED = 250_000
# Few answers come near their bound, and an error takes some microseconds.
_MOST_ERRORS_BUILT = 20_000
_MOST_STEPS_REPEATED = 1_000_000  # finding the errors runs each pattern again
_COMPILED_TO_WRITTEN = 32
_UNEXPLAINED = Problem("", "it breaks a rule that would take too long to find")


class Schema:
    def __init__(self, standalone: bytes, root: Node | bool, asserts_formats: bool) -> None:
        places = places_in(root)
        patterns = patterns_in(places)
        dialect = Dialect(draft_of(root, places), asserts_formats, backtracks_for_each(patterns))
        check_unevaluated_nesting(places)
        pattern_bytes = compiled_size_of_patterns(places, dialect)
        try:
            self._validator = dialect.validator(standalone)
        except ValueError as error:
            raise _located(error, root, places) from None
        self._rations = Rations(standalone, dialect, patterns)
        self._slow_patterns = slow_patterns_among(patterns)
        slow = self._slow_patterns.patterns if self._slow_patterns else frozenset[str]()
        self._shapes = Shapes(Rules(root, places, dialect, slow).of_root())
        self._branching = Branching(root, places)
        self._wants_unique = any(place.node.get("uniqueItems") is True for place in places)
        self.standalone = standalone
        self.weight = (len(standalone) + pattern_bytes // _COMPILED_TO_WRITTEN) * (
            1 + len(self._rations.validators)
        )
        self.roots = self._shapes.root.kinds

    def checker(self) -> Checker:
        return Checker(self._shapes, MAX_STRINGS_IN_FULL if self._rations.validators else UNLIMITED)

    def fits(self, text: str) -> bool:
        return self._verdict(text) is True

    def problems(self, text: str, has_passed_checker: bool = False) -> list[Problem]:
        if (verdict := self._verdict(text)) is True:
            return []
        if verdict is not False:
            return [verdict]
        return self._explained(text) or [_UNEXPLAINED if has_passed_checker else self._first_misfit(text)]

    def _verdict(self, text: str) -> bool | Problem:
        """Whether it is valid, or why the validator cannot say."""
        try:
            if self._wants_unique and has_crowded_numbers(text):
                return Problem("", "too many of its numbers are nearly equal for `uniqueItems` to be checked")
            if self._slow_patterns is not None and (problem := self._slow_patterns.objection_to(text)):
                return problem
            return self._rations.is_valid(text, self._validator)
        except ValueError as error:
            if "recursion limit" in str(error):
                return Problem("", f"it is nested over {MAX_DEPTH} deep")
            return Problem("", f"it is not JSON: {str(error).removeprefix('Invalid JSON: ')}")

    def _explained(self, text: str) -> list[Problem]:
        from jsonschema_rs import ValidationError

        if len(text) > _LONGEST_EXPLAINED:
            return []
        if self._slow_patterns is not None and self._slow_patterns.objection_to(text, _MOST_STEPS_REPEATED):
            return []
        is_cheap = self._branching.most_errors(text) <= _MOST_ERRORS_BUILT
        if not is_cheap and self._branching.has_choices:  # even the first may hold those of every branch
            return []
        errors: list[ValidationError] = []
        with suppress(ValueError):  # it cannot quote a number of thousands of digits
            validator = self._rations.validator_for(text) or self._validator
            try:
                if is_cheap and len(text) <= _LONGEST_LISTED:
                    errors += islice(validator.iter_errors(text), MAX_PROBLEMS)
                else:
                    validator.validate(text)
            except ValidationError as error:
                errors.append(error)
        return [
            Problem(shortened(pointer_to(each.instance_path)), shortened(each.message)) for each in errors
        ]

    def _first_misfit(self, text: str) -> Problem:
        try:
            self.checker().feed(text[:_LONGEST_EXPLAINED] + " ")
        except MisfitError as error:
            if len(text) <= _LONGEST_EXPLAINED or error.problem.pointer:
                return error.problem
        return _UNEXPLAINED


def compile_schema(written: bytes, library: Library | None = None, asserts_formats: bool = True) -> Schema:
    """It may read files. Raises SchemaError."""
    root = read_tree(written)
    if library is not None and isinstance(root, dict) and (filled := with_names_filled_in(root, library)):
        root = read_tree(written := write_tree(filled))
    return Schema(written, root, asserts_formats)


def any_object() -> Schema:
    return compile_schema(b'{"type":"object"}')


def _located(error: ValueError, root: Node | bool, places: list[Place]) -> SchemaError:
    from jsonschema_rs import ValidationError, ValidationErrorKind

    if not isinstance(error, ValidationError):
        return SchemaError("", str(error))
    if isinstance(error.kind, ValidationErrorKind.Referencing):
        lost = [
            each
            for each in places
            if isinstance(each.node.get("$ref"), str) and target_of(each, root) is None
        ]
        named = [each for each in lost if each.node["$ref"].strip("#").partition("#")[0] in error.message]
        for place in named or lost:
            message = (
                f"`{place.node['$ref']}` is neither in the schema nor a named schema; nothing is fetched"
            )
            return SchemaError(pointer_to((*place.path, "$ref")), message)
    message = error.message.replace('is not a "regex"', "is not a regular expression, or is too large a one")
    if error.instance_path[-1:] == ["type"]:
        message = "a type is object, array, string, number, integer, boolean or null, or a list of these"
    return SchemaError(pointer_to(error.instance_path), message)
