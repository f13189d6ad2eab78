"""JSON Schema: reading a schema, the verdict on a whole text, and the check of one that is still coming."""

from warmgate.structured.schemas.checker import MAX_BLANKS, Checker
from warmgate.structured.schemas.faults import MisfitError, Problem, SchemaError
from warmgate.structured.schemas.named import Library
from warmgate.structured.schemas.schema import Schema, any_object, compile_schema

__all__ = [
    "MAX_BLANKS",
    "Checker",
    "Library",
    "MisfitError",
    "Problem",
    "Schema",
    "SchemaError",
    "any_object",
    "compile_schema",
]
