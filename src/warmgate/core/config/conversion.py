"""Turns plain data into the types of the schema, with errors that name the key."""

import difflib
import re
from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import Struct, structs

from warmgate.core.config.values import Secret

_VARIABLE = re.compile(r"(\$\$\{)|\$\{([A-Za-z_]\w*)(?::-([^{}]*))?\}")


class BadValueError(Exception):
    def __init__(self, where: str, problem: str) -> None:
        super().__init__(f"{where}: {problem}" if where else problem)


def suggest(name: str, known: Collection[str]) -> str:
    """The end of a message about an unknown name."""
    nearest = difflib.get_close_matches(name[:100], known, n=1, cutoff=0.5)
    if nearest:
        return f"did you mean `{nearest[0]}`?"
    return f"the choices are {', '.join(known)}" if known else "there are none"


class Converter:
    """Relative paths are taken from `folder`, and `${NAME}` from `environ`."""

    def __init__(self, environ: Mapping[str, str], folder: Path) -> None:
        self._environ = environ
        self._folder = folder

    def convert(self, value: object, kind: Any, where: str = "") -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin in (Union, UnionType):
            return self.convert(value, _without_none(kind), where)
        if origin is Annotated:
            return self._scalar(value, arguments[1], where)
        if origin is Literal:
            return self._choice(value, arguments, where)
        if origin is tuple:
            items = value if isinstance(value, list | tuple) else [value]
            return tuple(self.convert(item, arguments[0], f"{where}[{at}]") for at, item in enumerate(items))
        if not isinstance(value, Mapping):
            raise BadValueError(where, "expected `key: value` pairs here")
        if origin is dict:
            return self._named(value, arguments[0], arguments[1], where)
        return self._section(value, kind, where)

    def _named(self, given: Mapping[object, object], names: Any, kind: Any, where: str) -> dict[str, Any]:
        converted = {
            self.convert(name, names, where): self.convert(value, kind, f"{where}.{name}")
            for name, value in given.items()
        }
        if len(converted) < len(given):
            raise BadValueError(where, "a name is given twice")
        return converted

    def _section(self, given: Mapping[object, object], kind: type[Struct], where: str) -> Struct:
        fields = {field.name: field for field in structs.fields(kind)}
        values: dict[str, Any] = {}
        for written, value in given.items():
            name = str(written).strip().lower().replace("-", "_")
            path = f"{where}.{written}" if where else str(written)
            if name not in fields:
                raise BadValueError(path, f"unknown key; {suggest(name, fields)}")
            if name in values:
                raise BadValueError(path, "is given twice")
            annotation = fields[name].type
            # A key left blank takes its default, but a blank secret is a mistake.
            if value is not None or _without_none(annotation) == Secret:
                values[name] = self.convert(value, annotation, path)
        for field in fields.values():
            if field.required and field.name not in values:
                raise BadValueError(where, f"`{field.name}` is missing")
        return kind(**values)

    def _choice(self, value: object, choices: tuple[str, ...], where: str) -> str:
        text = self._text(value, where).lower()
        if text not in choices:
            raise BadValueError(where, f"{text[:40]!r} is not one of: {', '.join(choices)}")
        return text

    def _scalar(self, value: object, parse: Any, where: str) -> Any:
        try:
            parsed = parse(self._text(value, where))
        except ValueError as error:
            raise BadValueError(where, str(error)) from None
        return self._folder / parsed if isinstance(parsed, Path) else parsed

    def _text(self, value: object, where: str) -> str:
        if value is None:
            return ""
        if not isinstance(value, str | int | float | PathLike):
            raise BadValueError(where, "expected a single value here")
        if "${" in _VARIABLE.sub("", str(value)):
            raise BadValueError(
                where, "${ must begin a variable such as ${NAME}; write $${ for the text itself"
            )
        return _VARIABLE.sub(lambda match: self._variable(match, where), str(value)).strip()

    def _variable(self, match: re.Match[str], where: str) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        value = self._environ.get(name) or default
        if value is None:
            state = "empty" if name in self._environ else "not set"
            raise BadValueError(where, f"the environment variable {name} is {state}")
        return value


def _without_none(kind: Any) -> Any:
    if get_origin(kind) in (Union, UnionType):
        return next(member for member in get_args(kind) if member is not NoneType)
    return kind
