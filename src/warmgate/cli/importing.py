"""`warmgate import`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from warmgate.cli.from_litellm.conversion import convert
from warmgate.cli.from_litellm.source import variables_in
from warmgate.cli.from_litellm.writing import account, config_text
from warmgate.cli.options import DEFAULT_FILE
from warmgate.core.config.yaml_file import MAX_FILE_BYTES
from warmgate.core.errors import SetupError
from warmgate.core.units import format_size


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("gateway", choices=["litellm"], help="whose configuration it is")
    parser.add_argument("file", type=Path, metavar="FILE", help="such as config.yaml")
    parser.add_argument(
        "--output",
        "-o",
        type=Path,
        default=DEFAULT_FILE,
        metavar="FILE",
        help="default %(default)s; - prints it",
    )
    parser.add_argument("--force", action="store_true", help="replace an existing file")


def run(arguments: Namespace) -> int:
    config, findings = convert(arguments.file)
    lines, output = account(findings), arguments.output
    if "models" not in config:
        findings.notes.clear()
        print(*account(findings), sep="\n", file=sys.stderr)
        raise SetupError(f"No model in {arguments.file} can be served, so nothing was written.")
    text = config_text(config)
    if len(text.encode()) > MAX_FILE_BYTES:
        raise SetupError(f"The result would be over {format_size(MAX_FILE_BYTES)}, too large to be read.")
    if variables := variables_in(text):
        lines.append(f"It needs these variables: {', '.join(variables)}.")
    if output == Path("-"):
        sys.stdout.buffer.write(text.encode())  # UTF-8, whatever the locale
        print(*lines, sep="\n", file=sys.stderr)
        return 0
    _write(text, output, arguments)
    print(*lines, sep="\n")
    count = len(config["models"])
    print(f"Wrote {output}, with {count} model{'s' * (count != 1)}. Next, run `warmgate check {output}`.")
    return 0


def _write(text: str, output: Path, arguments: Namespace) -> None:
    def for_owner(path: str, flags: int) -> int:
        return os.open(path, flags, 0o600)  # it may hold keys

    try:
        if output.exists() and output.samefile(arguments.file):
            raise SetupError(f"{output} is the file to convert; choose another with --output.")
        with open(output, "w" if arguments.force else "x", encoding="utf-8", opener=for_owner) as file:
            file.write(text)
    except FileExistsError:
        raise SetupError(f"{output} exists already; --force replaces it.") from None
    except OSError as error:
        raise SetupError(f"Cannot write {output}: {error.strerror}") from None
