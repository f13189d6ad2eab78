"""LiteLLM's file, read so that whatever is not taken from it can be listed."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from warmgate.cli.from_litellm.reasons import reason_for
from warmgate.core.config.conversion import BadValueError, Converter
from warmgate.core.config.values import Name, Switch, Url
from warmgate.core.config.yaml_file import read_yaml
from warmgate.core.errors import SetupError

MAX_INCLUDES = 100
# With YAML's aliases a small file can stand for any number of keys.
MAX_KEYS = 100_000
_PREFIX = "os.environ/"
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_REFERENCE = re.compile(r"(?<!\$)\$\{([A-Za-z_]\w*)(?::-[^{}]*)?\}")


class Findings:
    """Both map a sentence to the places in LiteLLM's file that it is about."""

    def __init__(self) -> None:
        self.left_out: dict[str, dict[str, None]] = {}
        self.notes: dict[str, dict[str, None]] = {}
        # A value of the right kind for each variable, so that the result can be checked without them.
        self.stand_ins: dict[str, str] = {}
        self._keys = 0

    def leave_out(self, place: str, reason: str) -> None:
        self.left_out.setdefault(reason, {})[place] = None

    def note(self, place: str, text: str) -> None:
        self.notes.setdefault(text, {})[place] = None

    def count_keys(self, more: int) -> None:
        self._keys += more
        if self._keys > MAX_KEYS:
            raise SetupError(f"The file holds over {MAX_KEYS:,} keys.")

    def value(self, given: object, kind: Any, place: str) -> str | None:
        """As we write it. None, and listed, if it is no good as a `kind`."""
        try:
            if not isinstance(given, str):
                raise BadValueError("", "expected a single value here")
            text = given.strip()
            if text.startswith(_PREFIX):
                if not _VARIABLE_NAME.fullmatch(name := text.removeprefix(_PREFIX)):
                    raise BadValueError("", "what follows os.environ/ is no variable's name")
                text = f"${{{name}}}"
            # LiteLLM does not fill in ${NAME}, but the tools that deploy its file often do.
            names = _REFERENCE.findall(text)
            text = text if names else text.replace("${", "$${")
            stand_ins = {name: self.stand_ins.get(name) or _stand_in(name, text, kind) for name in names}
            Converter(stand_ins, Path()).convert(text, kind)
        except BadValueError as error:
            self.leave_out(place, f"Its value cannot be used: {error}.")
            return None
        self.stand_ins |= stand_ins
        return text


def _stand_in(name: str, text: str, kind: Any) -> str:
    if kind == Url:
        return "http://stand-in.invalid" if text.startswith(f"${{{name}") else "1"
    return f"stand-in-{name}" if get_args(kind)[0] is str else "1"


def is_reference(text: str) -> bool:
    return _REFERENCE.search(text) is not None


def variables_in(text: str) -> list[str]:
    return sorted(set(_REFERENCE.findall(text)))


class Part:
    """A mapping in the file. A key is accounted for once it has been taken or left out."""

    def __init__(self, given: object, place: str, findings: Findings) -> None:
        if given is not None and not isinstance(given, Mapping):
            findings.leave_out(place, "Expected `key: value` pairs here.")
        self.place, self.findings = place, findings
        self._rest = _filled(given) if isinstance(given, Mapping) else {}
        self._parts: list[Part] = []
        findings.count_keys(len(self._rest) + 1)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._rest))

    def __contains__(self, key: str) -> bool:
        return key in self._rest

    def place_of(self, key: str) -> str:
        return f"{self.place}.{key}" if self.place else key

    def peek(self, key: str) -> object:
        return self._rest.get(key)

    def take(self, key: str, kind: Any = Name) -> str | None:
        if key not in self._rest:
            return None
        return self.findings.value(self._rest.pop(key), kind, self.place_of(key))

    def take_known(self, key: str, kind: Any = Name) -> Any:
        """For a value that decides how to convert, and so cannot stay a reference."""
        text = self.take(key, kind)
        if text is not None and is_reference(text):
            self.findings.leave_out(
                self.place_of(key), "Its value is needed to convert, but is in a variable."
            )
            return None
        return None if text is None else Converter({}, Path()).convert(text, kind)

    def is_on(self, key: str) -> bool:
        return bool(self.take_known(key, Switch))

    def part(self, key: str) -> "Part":
        return self.child(self._rest.pop(key, None), self.place_of(key))

    def child(self, given: object, place: str) -> "Part":
        self._parts.append(part := Part(given, place, self.findings))
        return part

    def items(self, key: str) -> list[tuple[str, object]]:
        """Each item of a list, with its place. One that stands alone counts as a list."""
        given = self._rest.pop(key, [])
        if not isinstance(given, list):
            return [(self.place_of(key), given)]
        self.findings.count_keys(len(given))
        return [(f"{self.place_of(key)}[{at}]", each) for at, each in enumerate(given)]

    def parts(self, key: str) -> list["Part"]:
        return [self.child(each, place) for place, each in self.items(key)]

    def fill_in(self, defaults: Mapping[str, object]) -> None:
        self.findings.count_keys(len(defaults))
        self._rest = _filled(defaults) | self._rest

    def leave_out(self, key: str, reason: str) -> None:
        if self._rest.pop(key, None) is not None:
            self.findings.leave_out(self.place_of(key), reason)

    def leave_out_whole(self, reason: str) -> None:
        self.findings.leave_out(self.place, reason)
        self.forget()

    def forget(self) -> None:
        self._rest, self._parts = {}, []

    def leave_out_the_rest(self) -> None:
        for key in self:
            self.leave_out(key, reason_for(key, self.place))
        for part in self._parts:
            part.leave_out_the_rest()


def _filled(given: Mapping[Any, object]) -> dict[str, object]:
    return {str(key): value for key, value in given.items() if value not in (None, "")}


def read_source(file: Path) -> dict[str, object]:
    """As in LiteLLM, an included file extends the lists at the top, and replaces anything else."""
    whole: dict[str, object] = {}
    files = [file]
    for each in files:
        data = _mapping_in(each)
        names = data.pop("include", None) or []
        if not (
            isinstance(names, list) and all(isinstance(name, str) and "\0" not in name for name in names)
        ):
            raise SetupError(f"{each}: `include` must be a list of files.")
        for name in names:
            # Older LiteLLMs looked beside the first file, and newer ones still try that.
            path = next(filter(os.path.exists, (each.parent / name, file.parent / name)), each.parent / name)
            if path.resolve() not in map(Path.resolve, files):
                files.append(path)
            if len(files) > MAX_INCLUDES:
                raise SetupError(f"{file} includes over {MAX_INCLUDES} files.")
        for key, value in data.items():
            earlier = whole.get(key)
            whole[key] = earlier + value if isinstance(earlier, list) and isinstance(value, list) else value
    return whole


def _mapping_in(file: Path) -> dict[str, object]:
    if not isinstance(data := read_yaml(file), dict):
        raise SetupError(f"{file} is not a LiteLLM configuration, which has a `model_list`.")
    return data
