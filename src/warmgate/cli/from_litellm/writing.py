"""The converted file, and the account of what differs."""

import re
import textwrap
from collections.abc import Mapping
from typing import Any

import yaml

from warmgate.cli.from_litellm.source import Findings

_WIDTH = 108
_PLAIN_VALUE = re.compile(r"true|false|(0|[1-9][0-9]*)(\.[0-9]+)?")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> yaml.Node:
        """Our reader takes every value as text, so numbers and switches need no quotes."""
        if isinstance(data, str) and _PLAIN_VALUE.fullmatch(data):
            tag = "bool" if data.isalpha() else "float" if "." in data else "int"
            return self.represent_scalar(f"tag:yaml.org,2002:{tag}", data)
        return super().represent_data(data)


def config_text(config: Mapping[str, Any]) -> str:
    return "\n".join(
        yaml.dump(
            {name: section},
            Dumper=_Dumper,
            sort_keys=False,
            allow_unicode=True,
            default_flow_style=None,
            width=2 * _WIDTH,
        )
        for name, section in config.items()
    )


def account(findings: Findings) -> list[str]:
    """Names keys, and never a secret."""
    lines = []
    for title, groups in (
        ("Left out:", findings.left_out),
        ("Converted, with a difference:", findings.notes),
    ):
        lines += [title] if groups else []
        for sentence, places in groups.items():
            lines += textwrap.wrap(_one_line(sentence), _WIDTH, initial_indent="- ", subsequent_indent="  ")
            lines += [f"      {_one_line(place)}" for place in places]
        lines += [""] if groups else []
    return lines if findings.left_out else ["Nothing was left out.", "", *lines]


def _one_line(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:400])
