"""Reads a YAML file into plain data. Scalars stay text, so `007` and `no` mean what they say."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from warmgate.core.errors import SetupError
from warmgate.core.text_files import read_text_file
from warmgate.core.units import MB

MAX_FILE_BYTES = 1 * MB
_MAX_MERGED_KEYS = 10_000
_KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")
_UNQUOTED_VARIABLE = re.compile(r"[{\[].*[\s\[]\$\{")


class _TextLoader(yaml.SafeLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        return tag if kind is not yaml.ScalarNode or tag in _KEPT_TAGS else self.DEFAULT_SCALAR_TAG

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen: set[Hashable] = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _problem(f"`{key.value}` is given twice", key)
                seen.add(key.value)
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        if len(node.value) > _MAX_MERGED_KEYS:
            raise _problem(f"a mapping has over {_MAX_MERGED_KEYS} keys", node)


def _problem(text: str, node: yaml.Node) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=node.start_mark)


def read_yaml(path: Path) -> object:
    text = read_text_file(path, MAX_FILE_BYTES)
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a key.
        line = error.problem_mark.line if error.problem_mark else 0
        raise SetupError(f"{path}, line {line + 1}: {error.problem}{_hint(text, line)}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise SetupError(f"{path}: not YAML: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise SetupError(f"{path}: nested too deeply") from None


def _hint(text: str, line: int) -> str:
    written = "".join(text.splitlines()[line : line + 1])[:1000]
    if "\t" in written:
        return " (YAML is indented with spaces, not tabs)"
    if _UNQUOTED_VARIABLE.search(written):
        return ' (inside { } or [ ], put quotes around "${NAME}")'
    return ""
